import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createRosterReader } from '../src/core/roster.js'
import { createClient, initials, textColor } from '../src/index.js'
import { eventually, numbered, sentBy, shows, useWorld } from './support/world.js'

const world = useWorld()

const openSockets = () => seen.sockets.filter(({ readyState }) => readyState === 1).length

test('tabs are one person, with the best status, and join and leave once', async () => {
  const asha = await world.person('Asha')
  await world.peer('Asha')
  const [away, idle] = [
    await world.peer('Ben', { status: 'away' }),
    await world.peer('Ben', { status: 'idle', viewing: 'Pricing' }),
  ]
  const view = () =>
    room
      .viewers()
      .get()
      .viewers.map(({ name, status, connections }) => [name, status, connections])
  await shows(asha, view, [['Ben', 'idle', 2]])
  assert.equal(await asha.evaluate(() => room.others.get().length), 3)
  idle.leave()
  await shows(asha, view, [['Ben', 'away', 1]])
  assert.deepEqual(await asha.evaluate(() => seen.log), ['join Ben'])
  away.leave()
  await shows(asha, () => seen.log, ['join Ben', 'leave Ben'])
})

test("lists by section, activity and status agree with the server's", async () => {
  const asha = await world.person('Asha', { initial: { viewing: 'Pricing', activity: 'editing' } })
  await world.peer('Ben', { viewing: 'Pricing', activity: 'editing', status: 'idle' })
  await world.peer('Ben', { viewing: 'Summary', claims: { avatar: '/ben.png' } })
  await world.peer('Cleo', { viewing: 'Pricing', status: 'away', claims: { info: { team: 'billing' } } })
  await world.peer('Dev', { viewing: 'Pricing', activity: 'editing' })
  const dropped = await world.peer('Eli', { viewing: 'Summary' })
  dropped.drop()
  await shows(asha, () => room.others.get().some(({ status }) => status === 'reconnecting'))

  for (const [filter, expected] of [
    [{}, 4],
    [{ limit: 1 }, 4],
    [{ viewing: 'Pricing' }, 3],
    [{ viewing: 'Pricing', activity: 'editing' }, 2],
    [{ status: ['active'] }, 3],
    [{ viewing: 'Pricing', status: ['idle', 'away'] }, 2],
    [{ viewing: 'Nowhere' }, 0],
  ]) {
    const query = new URLSearchParams({ ...filter, exclude: 'asha' })
    const { count, more, viewers } = await world.server.rest('GET', `/v1/rooms/${world.room}/viewers?${query}`)
    assert.equal(count, expected, `${query}`)
    assert.deepEqual(await asha.evaluate((filter) => room.viewers(filter).get(), filter), {
      count,
      more,
      viewers,
      state: 'live',
    })
  }
})

test('stores stay silent, and keep their objects, through motion and unrelated changes', async () => {
  const [ben, cleo] = [await world.peer('Ben', { viewing: 'Pricing' }), await world.peer('Cleo')]
  const asha = await world.person('Asha')
  await asha.evaluate(() => {
    window.ben = room.others.get().find(({ name }) => name === 'Ben')
    const stores = { others: room.others, self: room.self, pricing: room.viewers({ viewing: 'Pricing' }) }
    for (const [name, store] of Object.entries(stores)) store.subscribe(() => seen.log.push(name))
    seen.log.length = 0
    room.onCursors(([cursor]) => (window.x = cursor.x))
    room.setCursor({ x: 1, y: 1 })
  })
  ben.set({ c: [9, 9], viewport: [0, 0, 10, 10] })
  await shows(asha, () => window.x, 9)
  cleo.set({ viewing: 'Summary' })
  await shows(asha, () => [seen.log, room.others.get().includes(window.ben)], [['others'], true])
})

test('in a crowd the count is whole, sections come from a watch, and joins are silent', async () => {
  const asha = await world.person('Asha')
  await world.peers(['Ben', 'Cleo'], { viewing: 'Pricing', activity: 'editing' })
  await shows(asha, () => seen.log.length, 2)
  await asha.evaluate(() => {
    window.counts = new Set()
    room.viewers({ viewing: 'Pricing' }).subscribe(({ count }) => window.counts.add(count))
    room.viewers({ limit: 4 }).subscribe((viewers) => (window.everyone = viewers))
  })
  const crowd = await world.peers(numbered(120))
  await shows(asha, () => [window.everyone.count, window.everyone.more, room.others.get().length <= 20], [
    122,
    118,
    true,
  ])
  await shows(asha, openSockets, 2)

  await asha.evaluate(() => (seen.log.length = 0))
  await world.peer('Dev', { viewing: 'Pricing' })
  await shows(asha, () => [...window.counts], [2, 3])
  const roster = await asha.evaluate(async () => (await Array.fromAsync(room.roster())).map(({ userId }) => userId))
  assert.deepEqual([roster.length, new Set(roster).size], [124, 124])
  assert.deepEqual(await asha.evaluate(() => seen.log), [])

  for (const peer of crowd) peer.leave()
  await shows(asha, () => [window.everyone.count, room.summary.get(), [...window.counts]], [3, null, [2, 3]])
  await shows(asha, openSockets, 1)
})

test('a roster lists once, and as they are now, somebody who stops typing between its pages', async () => {
  const asha = await world.person('Asha')
  await world.peers(numbered(120))
  const zoe = await world.peer('Zoe', { activity: 'typing' })
  const path = `/v1/rooms/${world.room}/viewers?limit=200`
  const listedByServer = async () => (await world.server.rest('GET', path)).viewers
  await eventually(async () => (await listedByServer())[0].name, 'Zoe')

  await asha.evaluate(() => {
    const [socket] = seen.sockets
    const send = socket.send.bind(socket)
    socket.send = (text) => (JSON.parse(text).after ? (window.askForPageTwo = () => send(text)) : send(text))
    window.roster = Array.fromAsync(room.roster())
  })
  await shows(asha, () => Boolean(window.askForPageTwo))
  zoe.set({ activity: null })
  await eventually(async () => (await listedByServer()).at(-1).name, 'Zoe')
  await asha.evaluate(() => window.askForPageTwo())

  const roster = await asha.evaluate(() => window.roster)
  assert.equal(roster.length, 122)
  assert.deepEqual(roster, await listedByServer())
})

test('a roster is in order when a later page has somebody who has moved to the front', async () => {
  const person = (userId, second, activity) => ({ userId, since: `2027-01-02T09:30:0${second}.000Z`, activity })
  const pages = [
    { viewers: [person('asha', 1), person('ben', 2)], next: 'two' },
    { viewers: [person('dev', 4, 'typing'), person('cleo', 3)] },
  ]
  const reader = createRosterReader(() => setImmediate(reader.receive, pages.shift()))
  const listed = []
  for await (const { userId } of reader.read()) listed.push(userId)
  assert.deepEqual(listed, ['dev', 'asha', 'ben', 'cleo'])
})

test('a roster that the connection interrupts fails, and does not hang', async () => {
  const proxy = await world.proxy()
  const asha = await world.person('Asha', { url: proxy.url })
  proxy.silence()
  await asha.evaluate(() => void Array.fromAsync(room.roster()).catch(({ message }) => (window.failure = message)))
  proxy.cut()
  await shows(asha, () => window.failure, 'The roster could not be read: the connection ended')
})

test('watched rows share a socket, 500 to each, and the last to go closes it', async () => {
  await world.peers(['Asha', 'Ben', 'Cleo'], { room: 'row:600' })
  const asha = await world.person('Asha', { id: null })
  await asha.evaluate(() => {
    window.rows = Array.from({ length: 700 }, (_, index) => client.watch(`row:${index}`))
    window.offs = [...window.rows, client.watch('row:600'), client.watch('row:600', { limit: 1 })].map((row) =>
      row.subscribe(() => {}),
    )
  })
  await shows(asha, () => window.rows.every((row) => row.get().state === 'live'))
  assert.equal(await asha.evaluate(() => window.rows[600].get().count), 2)
  await eventually(async () => (await sentBy(asha, 'watch')).map(({ rooms }) => rooms.length).sort(), [1, 200, 500])
  await asha.evaluate(() => window.offs.forEach((off) => off()))
  await shows(asha, openSockets, 0)
})

test('a new row gets a token that covers it, and a refused row harms no other', async () => {
  const grant = ({ rooms }) => ({
    rooms: Object.fromEntries(rooms.filter((id) => id !== 'secret').map((id) => [id, 'watcher'])),
  })
  const asha = await world.person('Asha', { id: null, claims: grant })
  const watch = (id) =>
    asha.evaluate((id) => void client.watch(id).subscribe(({ state }) => seen.log.push(`${id} ${state}`)), id)
  for (const [id, state] of [
    [7, 'live'],
    ['secret', 'forbidden'],
    ['next', 'live'],
  ]) {
    await watch(id)
    await shows(asha, () => seen.log.at(-1), `${id} ${state}`)
  }
  assert.equal(await asha.evaluate(() => seen.log.length), 6)
  assert.deepEqual(
    asha.backend.requests.map(({ rooms }) => rooms),
    [['7'], ['7', 'secret'], ['7', 'secret', 'next']],
  )
})

test('a watch that is refused says why', async () => {
  const asha = await world.person('Asha', { id: null })
  await asha.evaluate(() => {
    const rows = [client.watch('fine'), client.watch('no*stars'), client.watch('fine', { status: ['asleep'] })]
    for (const row of (window.rows = rows)) row.subscribe(() => {})
  })
  const outcomes = () => window.rows.map((row) => [row.get().state, row.get().error?.code ?? null])
  await shows(asha, outcomes, [
    ['live', null],
    ['forbidden', 'invalid'],
    ['forbidden', 'invalid'],
  ])
})

test("a room over the server's limit on watches stops loading and says why, and the others stay live", async () => {
  const proxy = await world.proxy()
  const asha = await world.person('Asha', { id: null, url: proxy.url })
  const watch = (id) => asha.evaluate((id) => void (window[id] = client.watch(id)).subscribe(() => {}), id)
  await watch('within')
  await shows(asha, () => window.within.get().state, 'live')
  proxy.stall()
  await watch('beyond')
  await eventually(async () => (await sentBy(asha, 'watch')).length, 2)

  const error = { code: 'too_large', message: 'too many rooms are watched' }
  const warning = asha.waitForEvent('console')
  proxy.inject([{ t: 'error', room: 'beyond', ...error }])
  await shows(asha, () => window.beyond.get(), { count: 0, more: 0, viewers: [], state: 'forbidden', error })
  assert.equal(await asha.evaluate(() => window.within.get().state), 'live')
  assert.equal((await warning).text(), 'presenced: too many rooms are watched')
})

test('messages hold only fields of the protocol, whatever else the application passes', async () => {
  const asha = await world.person('Asha', { initial: { viewing: 'Pricing', extra: 1 } })
  await asha.evaluate(async () => {
    const filter = { viewing: 'Pricing', activity: 'editing', status: ['active'], limit: 1, extra: 1 }
    client.watch('other', filter).subscribe(() => {})
    room.broadcast('wave', { extra: 1 }, { extra: 1 })
    await Array.fromAsync(room.roster({ extra: 1 }))
  })
  const fields = async (type) => (await sentBy(asha, type)).map((message) => Object.keys(message).sort().join(' '))
  await eventually(() => fields('watch'), ['activity limit rooms status t token viewing'])
  assert.deepEqual(await fields('join'), ['status t token viewing'])
  assert.deepEqual(await fields('event'), ['data name t'])
  assert.deepEqual(await fields('roster'), ['t'])
})

test('a row that scrolls out of a list and back, however fast, is live again', async () => {
  await world.peer('Ben')
  const asha = await world.person('Asha', { id: null })
  await asha.evaluate(async (id) => {
    const live = (room) =>
      new Promise((resolve) => {
        const off = client.watch(room).subscribe(({ state }) => state === 'live' && setTimeout(() => resolve(off)))
      })
    await live('stays')
    const off = await live(id)
    off()
    for (let turn = 0; turn < 12; turn++) {
      await new Promise((resolve) => setTimeout(resolve, 25))
      const stop = (window.row = client.watch(id)).subscribe(() => {})
      await new Promise((resolve) => setTimeout(resolve, 25))
      if (turn < 11) stop()
    }
  }, world.room)
  await shows(asha, () => [window.row.get().state, window.row.get().count], ['live', 1])
})

test('a watch keeps its count while cut off, and catches up', async () => {
  const proxy = await world.proxy()
  await world.peer('Ben')
  const asha = await world.person('Asha', { id: null, url: proxy.url })
  await asha.evaluate(
    (id) => void client.watch(id).subscribe(({ count, state }) => seen.log.push(`${count} ${state}`)),
    world.room,
  )
  await shows(asha, () => seen.log.length, 2)
  proxy.cut()
  await world.peer('Cleo')
  proxy.restore()
  await shows(asha, () => seen.log, ['0 loading', '1 live', '1 stale', '2 live'])
})

test("a guest's sockets are one person, who is left out of their own watch", async () => {
  await world.peer('Ben', { room: 'demo:guests' })
  const guest = await world.person(null, { id: 'demo:guests' })
  await guest.evaluate(
    () => void client.watch('demo:guests').subscribe(({ viewers }) => (window.names = viewers.map(({ name }) => name))),
  )
  await shows(guest, () => window.names, ['Ben'])
})

test('initials keep whole characters', () => {
  const names = ['Asha Rao', 'ben', ' Mary  Jane Watson ', '李 小龙', '👩‍🚀 Ada', 'Anonymous Otter 2', '']
  assert.deepEqual(names.map(initials), ['AR', 'B', 'MW', '李小', '👩‍🚀A', 'O', '?'])
})

test('text has a contrast of 4.5 on any colour', () => {
  const linear = (channel) => (channel <= 10 ? channel / 3294.6 : ((channel / 255 + 0.055) / 1.055) ** 2.4)
  for (let rgb = 0; rgb < 1 << 24; rgb += 251) {
    const light = 0.2126 * linear(rgb >> 16) + 0.7152 * linear((rgb >> 8) & 255) + 0.0722 * linear(rgb & 255) + 0.05
    const color = `#${rgb.toString(16).padStart(6, '0')}`
    assert.ok((textColor(color) === '#ffffff' ? 1.05 / light : light / 0.05) >= 4.5, color)
  }
})

test('a client can be made where there is no page, and opens nothing', () => {
  assert.equal(createClient({ url: '/presence' }).watch('ticket:7').get().state, 'loading')
  assert.throws(() => createClient({}), /needs the server's url/)
})
