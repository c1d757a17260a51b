// Measures the script time of a frame in which <presence-cursors> draws 50 moving cursors.

import { setTimeout as sleep } from 'node:timers/promises'
import { launchBrowser } from '../test/support/browser.js'
import { joinAsPeer } from '../test/support/peer.js'
import { startServer } from '../test/support/server.js'

const CURSORS = 50
const SECONDS = 5

// With the viewer there are 51 entries, which by default are a crowd that shows only 20.
const server = await startServer({ PRESENCE_CROWD_ABOVE: '100' })
const browser = await launchBrowser()
const peers = await Promise.all(
  Array.from({ length: CURSORS }, (_, index) =>
    joinAsPeer(server.url, 'demo:board', { token: server.token(`Person ${index}`) }),
  ),
)
const moving = setInterval(() => {
  for (const [index, peer] of peers.entries()) {
    const angle = performance.now() / 700 + index
    peer.set({
      c: [
        Math.round(600 + 10 * index * Math.cos(angle) + 60 * Math.sin(angle)),
        Math.round(260 + 250 * Math.sin(angle)),
      ],
    })
  }
}, 50)

const page = await browser.newPage({ viewport: { width: 1280, height: 800 } })
await page.addInitScript(() => {
  const native = requestAnimationFrame
  window.times = []
  window.requestAnimationFrame = (run) =>
    native((now) => {
      const start = performance.now()
      run(now)
      window.times.push(performance.now() - start)
    })
})
await page.goto(server.url)
await page
  .locator('[part=cursor]:not([hidden]) [part=name]')
  .nth(CURSORS - 1)
  .waitFor()
const session = await page.context().newCDPSession(page)
// CPU time leaves out waiting for a core, which the page's own clock cannot.
await session.send('Performance.enable', { timeDomain: 'threadTicks' })
const scriptSeconds = async () =>
  (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'ScriptDuration').value

const rows = {}
for (const smoothing of ['ease', 'playback', 'predict']) {
  await page.selectOption('#smoothing', smoothing)
  await sleep(1000)
  await page.evaluate(() => (window.times.length = 0))
  const before = await scriptSeconds()
  await sleep(SECONDS * 1000)
  const script = (await scriptSeconds()) - before
  const times = (await page.evaluate(() => window.times)).sort((a, b) => a - b)
  const at = (share) => Number(times[Math.floor(times.length * share)].toFixed(1))
  rows[smoothing] = {
    frames: times.length,
    'elapsed, median ms': at(0.5),
    'elapsed, p99 ms': at(0.99),
    'all script, CPU ms a frame': Number(((script * 1000) / times.length).toFixed(2)),
  }
}
console.table(rows)

clearInterval(moving)
await browser.close()
await server.stop()
