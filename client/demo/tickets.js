// The ticket queue. Rows watch their rooms without joining; only the open ticket is joined.

import { tickets } from './content.js'
import { create, fromTemplate } from './template.js'

const LONGEST_THREAD = 20

/** Returns the function that opens a ticket. */
export function showTickets(parent) {
  const page = fromTemplate('tickets-page')
  for (const ticket of tickets) {
    const row = describe(fromTemplate('ticket-row'), ticket)
    row.querySelector('a').href = `#tickets/${ticket.id}`
    for (const live of row.querySelectorAll('presence-badge, presence-activity')) live.setAttribute('room', ticket.room)
    page.querySelector('ul').append(row)
  }
  parent.append(page)

  return (id) => {
    const ticket = tickets.find((each) => each.id === id) ?? tickets[0]
    for (const link of page.querySelectorAll('a'))
      link.ariaCurrent = link.hash === `#tickets/${ticket.id}` ? 'true' : null
    const pane = page.querySelector('#open-ticket')
    openTicket(pane, ticket)
    if (id) pane.scrollIntoView({ block: 'nearest' })
  }
}

function describe(node, { id, subject, tag, age }) {
  node.querySelector('.subject').textContent = subject
  node.querySelector('.age').textContent = `#${id} · ${age} ago`
  Object.assign(node.querySelector('.tag'), { textContent: tag, className: `tag ${tag.toLowerCase()}` })
  return node
}

function openTicket(pane, ticket) {
  const view = describe(fromTemplate('ticket'), ticket)
  const [thread, form] = [view.querySelector('.thread'), view.querySelector('form')]
  view.setAttribute('room', ticket.room)
  view.querySelector('.message').append(create('b', { textContent: 'Customer' }), ticket.message)
  pane.replaceChildren(view)
  const room = view.joined.get()

  function addReply(author, text) {
    const reply = create('p', { className: 'message reply' })
    reply.append(create('b', { textContent: author }), text.slice(0, form.reply.maxLength))
    thread.append(reply)
    if (thread.children.length > LONGEST_THREAD) thread.children[1].remove()
  }

  room.on('event', ({ name, data, by }) => {
    const author = room.others.get().find(({ id }) => id === by)?.name ?? 'Somebody'
    if (name === 'reply' && typeof data === 'string') addReply(author, data)
  })
  form.onsubmit = (event) => {
    event.preventDefault()
    room.broadcast('reply', form.reply.value)
    addReply('You', form.reply.value)
    form.reset()
  }
}
