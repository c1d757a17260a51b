// The shell: which page is showing, and the simulated people.

import '../client/elements.js'
import { showBoard } from './board.js'
import { showDocument } from './document.js'
import { showTickets } from './tickets.js'

const pages = new Map([
  ['board', showBoard],
  ['document', showDocument],
  ['tickets', showTickets],
])
const provider = document.querySelector('presence-provider')
let showing

function route() {
  const [asked, detail] = location.hash.slice(1).split('/')
  const name = pages.has(asked) ? asked : 'board'
  if (showing?.name !== name) {
    // Removing a <presence-room> leaves its room.
    provider.replaceChildren()
    showing = { name, open: pages.get(name)(provider) }
  }
  showing.open?.(detail)
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.hash === `#${name}` ? 'page' : null
  document.querySelector('.second-window').href = location.href
}

addEventListener('hashchange', route)
route()

const PEOPLE_PER_CLICK = 5
const MAX_PEOPLE = 20
const invite = document.getElementById('invite')
const dismiss = document.getElementById('dismiss')
let simulator

function simulate(count) {
  // In a worker, because a hidden tab's timers are slow, and a visitor may be watching from another tab.
  simulator ??= new Worker(new URL('simulator.js', import.meta.url), { type: 'module' })
  simulator.postMessage(count)
  dismiss.value = count
  dismiss.textContent = `Remove ${count}`
  dismiss.hidden = !count
  invite.disabled = count >= MAX_PEOPLE
}

invite.onclick = () => simulate(Number(dismiss.value) + PEOPLE_PER_CLICK)
dismiss.onclick = () => {
  simulate(0)
  invite.focus()
}
addEventListener('pagehide', () => simulator && simulate(0))
