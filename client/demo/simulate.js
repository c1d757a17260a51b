// Simulated people: ordinary guests on the public client, with a script for each page.
// A script is a generator that yields how many milliseconds to wait.

import { frames, HOME, NOTE, sections, tickets } from './content.js'

const STEP = 50
const between = (low, high) => low + Math.random() * (high - low)
const pick = (list) => list[Math.floor(Math.random() * list.length)]

function* board(client, index) {
  const room = client.join('demo:board')
  const wanders = index % 5 === 4
  let at
  for (let trip = 0; ; trip++) {
    const frame = wanders && trip % 4 < 3 ? frames.at(-1) : frames[Math.floor(index + trip / 3) % 3]
    const note = pick(frame.notes)
    const from = at ?? { x: frame.x + 200, y: frame.y + frame.height }
    const to = { x: note.x + between(0.35, 0.95) * NOTE.width, y: note.y + between(0.6, 0.95) * NOTE.height }
    const steps = Math.round(12 + Math.hypot(to.x - from.x, to.y - from.y) / 25)
    const bend = between(-0.25, 0.25)
    room.setViewport({ x: frame.x - 300, y: frame.y + HOME.y, width: 1000, height: 720 })
    for (let step = 1; step <= steps; step++) {
      const progress = (1 - Math.cos((Math.PI * step) / steps)) / 2
      const aside = bend * Math.sin(Math.PI * progress)
      at = {
        x: Math.round(from.x + (to.x - from.x) * progress - (to.y - from.y) * aside),
        y: Math.round(from.y + (to.y - from.y) * progress + (to.x - from.x) * aside),
      }
      room.setCursor(at)
      yield STEP
    }
    room.updatePresence({ selection: Math.random() < 0.6 ? note.id : null })
    yield between(600, 2400)
  }
}

function* document(client, index) {
  const room = client.join('demo:document')
  // The first two start together, so that "2 others editing" shows at once.
  let section = sections[[1, 1, 0, 2, 3][index % 5]]
  for (let editing = index % 5 < 4; ; editing = Math.random() < 0.7, section = pick(sections)) {
    room.updatePresence({ viewing: section.title, activity: editing ? 'editing' : null, selection: null })
    const words = [...section.text.matchAll(/\w+/g)]
    const first = Math.floor(between(0, words.length - 12))
    for (const { index: start, 0: word } of words.slice(first, first + 12)) {
      const end = start + word.length
      if (editing)
        room.updatePresence({ selection: { field: section.id, start: Math.random() < 0.5 ? start : end, end } })
      yield between(500, 1300)
    }
  }
}

function* queue(client, index) {
  let ticket = tickets[[0, 0, 0, 2, 4][index % 5]]
  for (let replies = index % 3 === 0; ; replies = Math.random() < 0.4, ticket = pick([tickets[0], pick(tickets)])) {
    const room = client.join(ticket.room)
    yield between(600, 1500)
    if (replies) room.setActivity('replying', { clearAfter: between(5000, 8000) })
    yield between(8000, 16_000)
    room.leave()
  }
}

export const scenes = { board, document, tickets: queue }

/** Plays scripts as one person, until the returned function is called. */
export function simulatePerson(client, scripts, index) {
  const timers = []
  for (const [place, script] of scripts.entries()) {
    const steps = script(client, index)
    const play = () => (timers[place] = setTimeout(play, steps.next().value))
    play()
  }
  return () => {
    timers.forEach(clearTimeout)
    client.close()
  }
}
