import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventually, sentBy, shows, sleep, useWorld } from './support/world.js'

const world = useWorld({
  PRESENCE_TICK: '100ms',
  PRESENCE_CROWD_TICK: '300ms',
  PRESENCE_HUGE_TICK: '400ms',
  PRESENCE_CROWD_ABOVE: '5',
})

const BOARD = '<div id="board" style="margin:40px 0 0 100px;width:400px;height:300px;border:5px solid"></div>'
const cursorsSent = async (page) => (await sentBy(page, 'p')).filter((message) => 'c' in message).map(({ c }) => c)

/** Moves the cursor every few milliseconds, and gives the times between the messages that this caused. */
const gapsWhileMoving = (page) =>
  page.evaluate(async () => {
    const { sent } = seen.sockets[0]
    const from = sent.length
    for (let x = 0; sent.length < from + 5; x++) {
      room.setCursor({ x, y: 0 })
      await new Promise((resolve) => setTimeout(resolve, 4))
    }
    room.setCursor({ x: -1, y: -1 })
    const times = sent
      .slice(from)
      .filter(({ message }) => message.c)
      .map(({ at }) => at)
    return times.slice(1).map((at, index) => at - times[index])
  })

test('the first move goes at once, then only the latest, then nothing while still', async () => {
  const [asha, ben] = [await world.person('Asha'), await world.peer('Ben')]
  const atOnce = await asha.evaluate(async () => {
    for (const x of [1, 2, 3, 4]) await room.setCursor({ x, y: 0 })
    return seen.sockets[0].sent.slice(1).map(({ message }) => message)
  })
  assert.deepEqual(atOnce, [{ t: 'p', c: [1, 0] }])
  await eventually(() => ben.sees('Asha', 'cursor'), [4, 0])
  await asha.evaluate(() => room.setCursor({ x: 4, y: 0 }))
  await sleep(350)
  assert.deepEqual(await cursorsSent(asha), [
    [1, 0],
    [4, 0],
  ])
})

test("sending keeps to the room's pace as it changes, and the final position arrives", async () => {
  const [asha, ben] = [await world.person('Asha'), await world.peer('Ben')]
  assert.ok(Math.min(...(await gapsWhileMoving(asha))) >= 98)
  await eventually(() => ben.sees('Asha', 'cursor'), [-1, -1])

  await world.peers(['C', 'D', 'E', 'F'])
  await shows(asha, () => room.summary.get()?.count, 6)
  assert.ok(Math.min(...(await gapsWhileMoving(asha))) >= 298)
})

test('a pointer that leaves sends null, and no position follows it', async () => {
  const [asha, ben] = [await world.person('Asha', { html: BOARD }), await world.peer('Ben')]
  await asha.evaluate(() => void presenced.trackPointer(room, document.querySelector('#board')))
  await asha.mouse.move(205, 145)
  await eventually(() => ben.sees('Asha', 'cursor'), [100, 100])
  await asha.mouse.move(790, 590, { steps: 8 })
  await eventually(() => ben.sees('Asha', 'cursor'), null)
  await sleep(250)
  assert.equal((await cursorsSent(asha)).at(-1), null)
})

test('cursor and viewport are in document units under any camera, rounded to about a pixel', async () => {
  const [asha, ben] = [await world.person('Asha', { html: BOARD }), await world.peer('Ben')]
  await asha.evaluate(() => (window.tracker = presenced.trackPointer(room, document.querySelector('#board'))))
  await asha.mouse.move(205, 95)
  for (const [camera, cursor, viewport] of [
    [{ x: 1000, y: -500, zoom: 0.3 }, [1333, -333], [1000, -500, 1333, 1000]],
    [{ x: 10, y: 20, zoom: 3 }, [43.3, 36.7], [10, 20, 133.3, 100]],
    [{ x: 0.123456, y: 0, zoom: 70 }, [1.55, 0.71], [0.12, 0, 5.71, 4.29]],
  ]) {
    await asha.evaluate((camera) => window.tracker.setCamera(camera), camera)
    await eventually(() => [ben.sees('Asha', 'cursor'), ben.sees('Asha', 'viewport')], [cursor, viewport])
  }
})

test('scrolling the page or the element moves a still pointer through the document', async () => {
  const html = `<div id="list" style="height:900px;overflow:auto"><div style="height:5000px"></div></div>`
  const [asha, ben] = [await world.person('Asha', { html }), await world.peer('Ben')]
  await asha.evaluate(() => void presenced.trackPointer(room, document.querySelector('#list')))
  await asha.mouse.move(50, 100)
  await asha.evaluate(() => {
    scrollTo(0, 200)
    document.querySelector('#list').scrollTo(0, 1000)
  })
  await eventually(
    () => [ben.sees('Asha', 'cursor'), ben.sees('Asha', 'viewport')],
    [
      [50, 1300],
      [0, 1200, 800, 600],
    ],
  )
})

test('a congested socket is given no positions, and then only the latest', async () => {
  const proxy = await world.proxy()
  const [asha, ben] = [await world.person('Asha', { url: proxy.url }), await world.peer('Ben')]
  const unstall = proxy.stall()
  await asha.evaluate(async () => {
    for (let count = 0; count < 250; count++) room.broadcast('ballast', 'x'.repeat(60_000))
    for (let x = 1; x <= 10; x++) {
      room.setCursor({ x, y: 0 })
      await new Promise((resolve) => setTimeout(resolve, 40))
    }
  })
  assert.deepEqual(await cursorsSent(asha), [])
  unstall()
  await eventually(() => ben.sees('Asha', 'cursor'), [10, 0])
  assert.deepEqual(await cursorsSent(asha), [[10, 0]])
})

test('a refused field is reported, and the fields sent with it still arrive', async () => {
  const [asha, ben] = [await world.person('Asha'), await world.peer('Ben')]
  await asha.evaluate(() => room.updatePresence({ viewing: 'Pricing', data: 'x'.repeat(5000) }))
  await eventually(() => ben.sees('Asha', 'viewing'), 'Pricing')
  await shows(asha, () => seen.log.includes('error too_large'))
  await sleep(250)
  assert.equal((await sentBy(asha, 'p')).length, 3)
})

test('a viewer sends only what a viewer may, and the rest once promoted', async () => {
  const [asha, ben] = [await world.person('Asha', { claims: { role: 'viewer', ttl: 2 } }), await world.peer('Ben')]
  await asha.evaluate(() => {
    room.setCursor({ x: 1, y: 2 })
    room.updatePresence({ viewing: 'Pricing', selection: 'cell' })
  })
  await eventually(() => ben.sees('Asha', 'viewing'), 'Pricing')
  asha.backend.claims = { role: 'editor' }
  await eventually(() => [ben.sees('Asha', 'cursor'), ben.sees('Asha', 'selection')], [[1, 2], 'cell'])
  assert.deepEqual(await asha.evaluate(() => seen.log), ['join Ben'])
})

test('an object changed in place is sent again', async () => {
  const [asha, ben] = [await world.person('Asha'), await world.peer('Ben')]
  await asha.evaluate(() => room.updatePresence({ data: (window.data = { cells: [] }) }))
  await eventually(() => ben.sees('Asha', 'data'), { cells: [] })
  await asha.evaluate(() => room.updatePresence({ data: Object.assign(window.data, { cells: [7] }) }))
  await eventually(() => ben.sees('Asha', 'data'), { cells: [7] })
})

test('a person is idle after three minutes without input, and active at the next', async () => {
  const ben = await world.peer('Ben')
  const asha = await world.person('Asha', { prepare: (page) => page.clock.install() })
  await asha.evaluate(() => room.setCursor({ x: 1, y: 1 }))
  await asha.clock.fastForward(160_000)
  await asha.evaluate(() => room.updatePresence({ viewing: 'later' }))
  await eventually(() => [ben.sees('Asha', 'viewing'), ben.sees('Asha', 'status')], ['later', 'active'])
  await asha.clock.fastForward(20_000)
  await eventually(() => [ben.sees('Asha', 'status'), ben.sees('Asha', 'cursor')], ['idle', null])
  await asha.keyboard.press('a')
  await eventually(() => [ben.sees('Asha', 'status'), ben.sees('Asha', 'cursor')], ['active', null])
})

test('a caret is shared only while its field has focus', async () => {
  const html = '<textarea id="notes">Hello</textarea><input id="title" value="Plan"><button>Done</button>'
  const [asha, ben] = [await world.person('Asha', { html }), await world.peer('Ben')]
  await asha.evaluate(() => document.querySelectorAll('[id]').forEach((field) => presenced.trackCaret(room, field)))
  await asha.focus('#notes')
  await asha.keyboard.press('End')
  await asha.keyboard.press('Shift+ArrowLeft')
  await eventually(() => ben.sees('Asha', 'selection'), { field: 'notes', start: 4, end: 5 })
  await asha.keyboard.press('Tab')
  await eventually(() => ben.sees('Asha', 'selection'), { field: 'title', start: 0, end: 4 })
  await asha.keyboard.press('Tab')
  await eventually(() => ben.sees('Asha', 'selection'), null)
})

test('typing clears itself 1.5 s after the last key, and spares a later activity', async () => {
  const [asha, ben] = [await world.person('Asha'), await world.peer('Ben')]
  const lastKey = await asha.evaluate(async () => {
    room.setActivity('typing')
    await new Promise((resolve) => setTimeout(resolve, 300))
    const now = performance.now()
    room.setActivity('typing')
    return now
  })
  await eventually(() => ben.received('changed').map(({ activity }) => activity), ['typing', null])
  const cleared = await asha.evaluate(() => seen.sockets[0].sent.find(({ message }) => message.activity === null).at)
  assert.ok(cleared - lastKey >= 1499, `cleared after ${cleared - lastKey} ms`)

  await asha.evaluate(() => {
    room.setActivity('typing', { clearAfter: 50 })
    room.setActivity('editing')
  })
  await eventually(() => ben.sees('Asha', 'activity'), 'editing')
  await sleep(300)
  assert.equal(ben.sees('Asha', 'activity'), 'editing')
})

test('events go both ways, and a listener that throws stops nothing', async () => {
  const [asha, ben] = [await world.person('Asha'), await world.peer('Ben')]
  await asha.evaluate(() => {
    room.on('event', () => JSON.parse('a bug in the application'))
    room.on('event', (event) => (window.got = event))
    room.broadcast('wave', { hand: 'left' })
  })
  await eventually(() => ben.received('event').map(({ name, data }) => [name, data]), [['wave', { hand: 'left' }]])
  ben.send({ t: 'event', name: 'nod', data: 2 })
  await shows(asha, () => window.got, { by: ben.id, userId: 'ben', name: 'nod', data: 2 })
  assert.equal(world.takePageErrors().length, 1)
})
