// Adds simulated people to a running demo until interrupted. It needs Node and nothing installed.

import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { scenes, simulatePerson } from '../demo/simulate.js'
import { createClient } from '../src/index.js'

const { values } = parseArgs({
  options: {
    people: { type: 'string', default: '300' },
    page: { type: 'string', default: 'board' },
    url: { type: 'string', default: 'http://127.0.0.1:8080' },
  },
})
const { url, page } = values
const count = Number(values.people)

function fail(message) {
  console.error(message)
  process.exit(1)
}

if (!Number.isInteger(count) || count < 1 || count > 1000) fail('--people must be from 1 to 1000')
if (!Object.hasOwn(scenes, page)) fail(`--page must be one of ${Object.keys(scenes).join(', ')}`)
const demo = await fetch(`${url.replace(/\/$/, '')}/demo/simulate.js`).catch(() => null)
if (!demo?.ok) fail(`There is no demo at ${url}. Start one with "presenced serve --demo", or pass --url.`)

const stops = []
let interrupted = false
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    interrupted = true
    for (const stop of stops.splice(0)) stop()
  })
}

while (!interrupted && stops.length < count) {
  stops.push(simulatePerson(createClient({ url }), [scenes[page]], stops.length))
  await sleep(10)
}
if (!interrupted) console.log(`${count} simulated people are at ${url}#${page}. Press Ctrl-C to remove them.`)
