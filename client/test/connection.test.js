import assert from 'node:assert/strict'
import { test } from 'node:test'
import { startServer } from './support/server.js'
import { eventually, sentBy, shows, sleep, useWorld } from './support/world.js'

const world = useWorld({ PRESENCE_HEARTBEAT: '1s' })

const status = () => room.status.get()
const socketCount = () => seen.sockets.length

test('a dropped socket redraws no avatar, the leaver goes once, and my entry is restored', async () => {
  const proxy = await world.proxy()
  const [ben, , dev] = [await world.peer('Ben', { c: [5, 5] }), await world.peer('Cleo'), await world.peer('Dev')]
  const html = `<presence-room room="${world.room}" viewing="Pricing"><presence-avatars></presence-avatars></presence-room>`
  const asha = await world.elements('Asha', html, { url: proxy.url })
  await eventually(() => asha.getByRole('button').count(), 4)
  await asha.evaluate(() => {
    window.room = document.querySelector('presence-room').joined.get()
    room.updatePresence({ selection: [1], data: { tool: 'pen' } })
    room.setCursor({ x: 3, y: 4 })
    room.on('leave', ({ name }) => seen.log.push(`leave ${name}`))
    room.onCursors((cursors) => (window.cursors = cursors.length))
    const note = ({ addedNodes, removedNodes }) =>
      [...addedNodes, ...removedNodes].map(({ ariaLabel }) => `moved ${ariaLabel}`)
    const faces = document.querySelector('presence-avatars').shadowRoot.querySelector('.faces')
    new MutationObserver((changes) => seen.log.push(...changes.flatMap(note))).observe(faces, { childList: true })
  })
  await eventually(() => ben.sees('Asha', 'cursor'), [3, 4])
  await shows(asha, () => window.cursors, 1)
  const id = ben.sees('Asha', 'id')

  proxy.cut()
  await eventually(() => ben.sees('Asha', 'status'), 'reconnecting')
  await shows(asha, () => [room.status.get(), room.viewers().get().state, window.cursors], ['reconnecting', 'stale', 0])
  dev.leave()
  await asha.evaluate(() => room.setActivity('editing'))
  await sleep(2000)
  proxy.restore()

  const fields = ['id', 'status', 'viewing', 'activity', 'selection', 'data', 'cursor']
  await eventually(
    () => fields.map((field) => ben.sees('Asha', field)),
    [id, 'active', 'Pricing', 'editing', [1], { tool: 'pen' }, [3, 4]],
  )
  await shows(asha, () => [seen.log.toSorted(), window.cursors], [['leave Dev', 'moved Dev'], 1])
  assert.deepEqual(
    ben.received('left').map((left) => left.id),
    [dev.id],
  )
  assert.equal(asha.backend.requests.length, 1)
})

test('tries are spaced by a growing, jittered wait, which coming online cuts short', async () => {
  const proxy = await world.proxy()
  const asha = await world.person('Asha', { url: proxy.url })
  const waits = await asha.evaluate(() => {
    const [native, waits] = [setTimeout, (window.waits = [])]
    // Backoff waits are the only fractions. They are hurried, until one is the longest.
    window.setTimeout = (run, delay) => native(run, delay % 1 && waits.push(delay) < 8 ? 0 : delay)
    return waits
  })
  proxy.cut()
  waits.push(
    ...(await shows(
      asha,
      () => window.waits,
      ({ length }) => length === 8,
    )),
  )
  const ceilings = [200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]
  const shares = waits.map((wait, index) => wait / ceilings[index])
  assert.ok(
    shares.every((share) => share >= 0.5 && share <= 1),
    `waited ${waits}`,
  )
  assert.equal(new Set(shares).size, 8)

  proxy.restore()
  assert.equal(
    await asha.evaluate(() => -seen.sockets.length + (dispatchEvent(new Event('online')), seen.sockets.length)),
    1,
  )
  await shows(asha, status, 'connected')
})

test('a silent connection is noticed after two heartbeats, and resumed with nobody leaving', async () => {
  const proxy = await world.proxy()
  const [asha, ben] = [await world.person('Asha', { url: proxy.url }), await world.peer('Ben')]
  const id = ben.sees('Asha', 'id')
  proxy.silence()
  await asha.evaluate(() => room.updatePresence({ viewing: 'sent while silent' }))
  await eventually(() => ben.sees('Asha', 'viewing'), 'sent while silent', 8000)
  assert.deepEqual([ben.sees('Asha', 'id'), ben.received('left'), await asha.evaluate(socketCount)], [id, [], 2])
})

test('an expiring token is replaced on the same socket, also when the first fetch fails', async () => {
  const claims = (_, { requests, failures }) => {
    if (requests.length > 1) return { name: 'Asha Rao' }
    failures.push(500)
    return { ttl: 2 }
  }
  const asha = await world.person('Asha', { claims })
  await shows(asha, () => room.self.get().name, 'Asha Rao')
  assert.equal(await asha.evaluate(socketCount), 1)
  assert.deepEqual(
    asha.backend.requests.map(({ rooms, intent }) => [rooms, intent]),
    Array(3).fill([[world.room], 'join']),
  )
})

test('a clock ten minutes fast, then slow, causes no refresh loop and loses nobody', async () => {
  const skew = (page, minutes) => page.clock.setSystemTime(Date.now() + minutes * 60_000)
  const ben = await world.peer('Ben', { c: [1, 1] })
  const asha = await world.person('Asha', { claims: { ttl: 300 }, prepare: (page) => skew(page, 10) })
  await asha.evaluate(() => void room.onCursors(([cursor]) => (window.x = cursor.x), { smoothing: 'playback' }))
  for (const minutes of [10, -10, 10]) {
    await skew(asha, minutes)
    ben.set({ c: [minutes, 0] })
    await shows(asha, () => window.x, minutes)
    await sleep(400)
  }
  assert.deepEqual(await asha.evaluate(() => [room.status.get(), seen.sockets.length, seen.log]), ['connected', 1, []])
  assert.equal(asha.backend.requests.length, 1)
})

test('each close code is obeyed', async () => {
  const proxy = await world.proxy()
  const asha = await world.person('Asha', { url: proxy.url, id: null })
  const rejoin = async (id) => {
    await asha.evaluate((id) => {
      Object.assign(seen, { sockets: [], log: [] })
      window.room?.leave()
      window.room = client.join(id)
      room.on('error', ({ code }) => seen.log.push(code))
    }, `${world.room}:${id}`)
    await shows(asha, status, 'connected')
    asha.backend.requests.length = 0
    proxy.inject(id)
  }
  for (const code of [1012, 1013, 4408, 4429, 4401]) {
    await rejoin(code)
    await shows(asha, () => [seen.sockets.length, room.status.get()], [2, 'connected'])
    assert.equal(asha.backend.requests.length, code === 4401 ? 1 : 0, `tokens fetched after ${code}`)
  }
  for (const [code, error] of [
    [1009, 'too_large'],
    [4400, 'invalid'],
    [4403, 'forbidden'],
    [4409, 'replaced'],
  ]) {
    await rejoin(code)
    await shows(asha, () => [room.status.get(), seen.log], ['closed', [error]])
    await sleep(250)
    assert.equal(await asha.evaluate(socketCount), 1)
  }
})

test('a kicked person stops, sees nobody, and may join anew', async () => {
  await world.peer('Ben')
  const page = await world.person('Kim')
  const warning = page.waitForEvent('console')
  await world.server.rest('DELETE', '/v1/admin/users/kim/connections?revoke=0')
  assert.equal((await warning).text(), 'presenced: kicked')
  const view = () => [room.status.get(), room.others.get(), room.viewers().get().state, seen.log]
  await shows(page, view, ['closed', [], 'forbidden', ['error forbidden']])
  await page.evaluate((id) => void (window.room = client.join(id)), world.room)
  await shows(page, () => room.others.get().length, 1)
})

test('a null token stops, and so does a guest outside the public rooms', async () => {
  const asha = await world.person('Asha', { id: null })
  asha.backend.failures.push(403)
  await asha.evaluate(() => void (window.room = client.join('secret')))
  await shows(asha, () => [room.status.get(), seen.sockets.length], ['closed', 0])

  const guest = await world.person(null)
  assert.deepEqual(await guest.evaluate(() => [room.status.get(), seen.log]), ['closed', ['error unauthorized']])
})

test('a client that is closed by its own error listener stays closed', async () => {
  const proxy = await world.proxy()
  const asha = await world.person('Asha', { url: proxy.url })
  await asha.evaluate(() => void room.on('error', () => client.close()))
  proxy.inject(4401)
  await shows(asha, () => [seen.log, room.status.get()], [['error token'], 'closed'])
  await sleep(500)
  assert.deepEqual([await asha.evaluate(socketCount), asha.backend.requests.length], [1, 1])
})

test('a restart of the server is survived, and the new roster replaces the old', async () => {
  const [first, second] = [await startServer(world.settings), await startServer(world.settings)]
  world.defer(() => Promise.all([first.stop(), second.stop()]))
  await first.rest('PUT', '/v1/rooms/demo:x/viewers/old', { name: 'Old' })
  await second.rest('PUT', '/v1/rooms/demo:x/viewers/new', { name: 'New' })
  const proxy = await world.proxy(first.url)
  const guest = await world.person(null, { url: proxy.url, id: 'demo:x' })
  proxy.routeTo(second.url)
  await first.stop('SIGTERM')
  await shows(guest, () => [room.others.get().map(({ name }) => name), seen.log], [['New'], ['leave Old', 'join New']])
})

test('degraded is a status, and unknown events are ignored', async () => {
  const proxy = await world.proxy()
  const asha = await world.person('Asha', { url: proxy.url })
  await asha.evaluate(() => (window.watched = client.watch('other')).subscribe(() => {}) && 0)
  const states = () => [room.status.get(), room.viewers().get().state, window.watched.get().state]
  await shows(asha, states, ['connected', 'live', 'live'])
  proxy.inject([
    { t: 'from the future', id: 'x' },
    { t: 'degraded', on: true },
  ])
  await shows(asha, states, ['degraded', 'stale', 'stale'])
  proxy.inject([{ t: 'degraded', on: false }])
  await shows(asha, states, ['connected', 'live', 'live'])
})

test('joins are counted, and the last leave is seen at once', async () => {
  const id = 'a b/{c}?d#e'
  const [asha, ben] = [await world.person('Asha', { id }), await world.peer('Ben', { room: id })]
  await asha.evaluate((id) => {
    window.second = client.join(id, { viewing: 'Pricing' })
    room.leave()
    room.leave()
  }, id)
  await eventually(() => ben.sees('Asha', 'viewing'), 'Pricing')
  await asha.evaluate(() => window.second.leave())
  await eventually(() => ben.received('left').map(({ reason }) => reason), ['closed'])
  assert.equal((await sentBy(asha, 'join')).length, 1)
})
