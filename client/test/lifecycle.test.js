import assert from 'node:assert/strict'
import { test } from 'node:test'
import { launchDesktop } from './support/desktop.js'
import { eventually, sentBy, shows, sleep, useWorld } from './support/world.js'

// Minutes are scaled down to seconds: what matters is outlasting the server's timeout and grace.
const world = useWorld({ PRESENCE_HEARTBEAT: '1s', PRESENCE_TIMEOUT: '2500ms', PRESENCE_GRACE: '2s' }, launchDesktop)

/** Puts another tab in front. From then on the page's timers take a minute, as Chromium's do after a while. */
async function hide(page) {
  await page.evaluate(() => {
    const native = setTimeout
    window.setTimeout = (run, delay) => native(run, document.hidden ? Math.max(delay, 60_000) : delay)
  })
  await world.visit(world.serve('Another tab'))
  await shows(page, () => document.hidden)
}

test('a hidden tab is away at once, and keeps its socket by answering each ping', async () => {
  const [asha, ben] = [await world.person('Asha'), await world.peer('Ben')]
  await asha.evaluate(() => room.setCursor({ x: 1, y: 1 }))
  await eventually(() => ben.sees('Asha', 'cursor'), [1, 1])
  await hide(asha)
  await eventually(() => [ben.sees('Asha', 'status'), ben.sees('Asha', 'cursor')], ['away', null])

  const pongs = async () => (await sentBy(asha, 'pong')).length
  const before = await pongs()
  await eventually(pongs, (count) => count >= before + 6)
  await asha.bringToFront()
  await eventually(() => ben.sees('Asha', 'status'), 'active')
  assert.deepEqual(
    ben
      .received('changed')
      .map(({ status }) => status)
      .filter(Boolean),
    ['away', 'active'],
  )
  assert.deepEqual([ben.received('left'), await asha.evaluate(() => seen.sockets.length)], [[], 1])
})

test('a hidden tab resumes after a restart without waiting for a timer', async () => {
  const proxy = await world.proxy()
  const [asha, ben] = [await world.person('Asha', { url: proxy.url }), await world.peer('Ben')]
  await hide(asha)
  proxy.inject(1012)
  await shows(asha, () => [seen.sockets.length, room.status.get()], [2, 'connected'])
  await eventually(() => ben.sees('Asha', 'status'), 'away')
  assert.deepEqual(ben.received('left'), [])
})

test('after sleeping past its token, and failing to fetch one, the page rejoins by itself', async () => {
  const ben = await world.peer('Ben')
  const asha = await world.person('Asha', { claims: { ttl: 2 }, initial: { viewing: 'Pricing' } })
  const wake = asha.suspend()
  await sleep(8000)
  const { requests } = Object.assign(asha.backend, { claims: {}, failures: [503, 503] })
  const before = requests.length
  wake()

  await eventually(
    () => [ben.received('left').length, ben.received('joined').length, ben.sees('Asha', 'viewing')],
    [1, 2, 'Pricing'],
  )
  await shows(asha, () => room.status.get(), 'connected')
  const [, second, third, ...more] = requests.slice(before)
  assert.ok(third.at - second.at >= 100 && more.length === 0, 'three fetches, with a wait between them')
})

test('navigating away leaves at once, and Back restores the page with current peers', async () => {
  const [ben, cleo] = await world.peers(['Ben', 'Cleo'])
  const asha = await world.person('Asha', { initial: { viewing: 'Pricing' } })
  await asha.evaluate(() => addEventListener('pageshow', ({ persisted }) => (window.restored = persisted)))
  await asha.evaluate(
    (id) => void client.watch(id).subscribe(({ count, state }) => (window.watched = [count, state])),
    world.room,
  )
  await shows(asha, () => window.watched, [2, 'live'])
  const id = ben.sees('Asha', 'id')

  await asha.goto(world.serve('Another page'))
  await eventually(() => ben.received('left'), [{ t: 'left', id, reason: 'closed' }])
  cleo.leave()
  await world.peers(['Dev', 'Eli'])
  await sleep(3000)
  await asha.goBack()

  const names = () =>
    room.others
      .get()
      .map(({ name }) => name)
      .sort()
  assert.equal(await shows(asha, () => window.restored), true)
  await shows(asha, names, ['Ben', 'Dev', 'Eli'])
  await shows(asha, () => window.watched, [3, 'live'])
  await eventually(() => [ben.sees('Asha', 'status'), ben.sees('Asha', 'viewing')], ['active', 'Pricing'])
  assert.equal(ben.received('joined').filter(({ peer }) => peer.name === 'Asha').length, 2)
  assert.equal(ben.received('left').length, 2)
})

// After 1001, which a browser sends when it closes a socket itself, the server keeps the entry for a while.
for (const [action, act] of Object.entries({
  'leave()': (page) => page.evaluate(() => room.leave()),
  'close()': (page) => page.evaluate(() => client.close()),
  'navigating away': (page) => page.goto(world.serve('Another page')),
  'closing the tab': (page) => page.close(),
})) {
  test(`${action} closes the socket with 1000`, async () => {
    const proxy = await world.proxy()
    await act(await world.person('Asha', { url: proxy.url }))
    await eventually(proxy.closeCodes, [1000])
  })
}
