import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventually, numbered, shows, sleep, useWorld } from './support/world.js'

const world = useWorld()

/** Keeps every frame's first cursor in `window.drawn`. */
const trace = (page, smoothing) =>
  page.evaluate((smoothing) => {
    window.drawn = []
    room.onCursors(([cursor]) => window.drawn.push(cursor ? [cursor.x, cursor.opacity] : null), { smoothing })
  }, smoothing)
const lastDrawn = () => window.drawn.at(-1)

/** A 400 by 300 board at (100, 50), whose page applies each camera that the element requests. */
async function openBoard(name, { attributes = '', camera = true, ...options } = {}) {
  const page = await world.elements(
    name,
    `<presence-room room="${world.room}"><presence-avatars></presence-avatars>
      <presence-cursors for="board" ${attributes}></presence-cursors></presence-room>
    <div id="board" style="position:absolute;left:100px;top:50px;width:400px;height:300px;overflow:auto">
      <div style="height:${camera ? 0 : 5000}px"></div></div>
    <script>
      var overlay = document.querySelector('presence-cursors')
      if (${camera}) overlay.camera = { x: 0, y: 0, zoom: 1 }
      overlay.addEventListener('presence-camera', ({ detail }) => setTimeout(() => (overlay.camera = detail)))
    </script>`,
    options,
  )
  await page.getByRole('button', { name: '(you)' }).waitFor()
  return page
}
const camera = () => window.overlay.camera
const setCamera = (page, camera) => page.evaluate((camera) => (window.overlay.camera = camera), camera)
const placeOf = (page, part) => async () => {
  const visible = page.locator(`[part=${part}]:not([hidden])`)
  const [box] = await visible.evaluateAll((nodes) => nodes.map((node) => node.getBoundingClientRect().toJSON()))
  return box && [box.x + box.width / 2, box.y + box.height / 2].map(Math.round)
}

for (const smoothing of ['ease', 'playback', 'predict']) {
  test(`${smoothing}: a cursor snaps on first sight, animates, and then no frame runs`, async () => {
    const [asha, ben] = [await world.person('Asha'), await world.peer('Ben', { c: [500, 0] })]
    await trace(asha, smoothing)
    await shows(asha, () => window.drawn[0], [500, 1])
    for (let x = 510; x <= 600; x += 10) {
      ben.set({ c: [x, 0] })
      await sleep(50)
    }
    await shows(asha, () => window.drawn.some(([x]) => x % 10 > 0))
    await shows(asha, lastDrawn, [600, 1])
    const frames = () => asha.evaluate(() => seen.frames)
    await eventually(async () => (await frames()) === (await sleep(150).then(frames)))
    assert.deepEqual(await asha.evaluate(lastDrawn), [600, 1])

    const atRest = await frames()
    await asha.evaluate(() => room.setCursor({ x: 1, y: 1 }))
    await eventually(() => ben.sees('Asha', 'cursor'), [1, 1])
    await sleep(200)
    assert.equal(await frames(), atRest)
  })
}

test('a cursor fades on leaving, and snaps on its return', async () => {
  const [asha, ben] = [await world.person('Asha'), await world.peer('Ben', { c: [500, 0] })]
  await trace(asha)
  await shows(asha, lastDrawn, [500, 1])
  ben.set({ c: null })
  await shows(asha, lastDrawn, null)
  assert.ok(await asha.evaluate(() => window.drawn.splice(0).some((frame) => frame?.[1] > 0 && frame[1] < 1)))
  ben.set({ c: [7, 0] })
  await shows(asha, () => window.drawn, [[7, 1]])
})

test('with reduced motion a cursor neither animates nor fades', async () => {
  const asha = await world.person('Asha', { browserOptions: { reducedMotion: 'reduce' } })
  await trace(asha)
  const ben = await world.peer('Ben')
  for (const c of [[0, 0], [500, 0], null]) {
    ben.set({ c })
    await shows(asha, lastDrawn, c && [c[0], 1])
  }
  assert.deepEqual(await asha.evaluate(() => window.drawn), [[0, 1], [500, 1], null])
})

test('a person has one cursor, that of the tab that moved last, and my other tabs have none', async () => {
  const asha = await world.person('Asha')
  await asha.evaluate(() => void room.onCursors((cursors) => (window.xs = cursors.map(({ x }) => x))))
  await world.peer('Asha', { c: [99, 0] })
  const tabs = await world.peers(['Ben', 'Ben'])
  for (const x of [10, 21, 30]) {
    tabs[x % 2].set({ c: [x, 0] })
    await shows(asha, () => window.xs, [x])
  }
})

test('two people with different cameras point at the same place, through a layer that takes no clicks', async () => {
  const [asha, ben] = [await openBoard('Asha'), await openBoard('Ben')]
  await setCamera(asha, { x: 1000, y: 1000, zoom: 2 })
  await setCamera(ben, { x: 900, y: 800, zoom: 0.5 })
  await asha.mouse.move(300, 250)
  await eventually(placeOf(ben, 'cursor'), [200, 200])
  const cursor = ben.locator('[part=cursor]')
  assert.equal(await cursor.textContent(), 'Asha')
  assert.equal(await cursor.evaluate(({ style }) => style.transform), 'translate(100px, 150px)')
  assert.equal(await ben.evaluate(() => document.elementFromPoint(225, 225).id), 'board')
  await setCamera(ben, { x: 1000, y: 1000, zoom: 1 })
  await eventually(placeOf(ben, 'cursor'), [200, 150])
})

test("a person can hide their own cursor, and the others'", async () => {
  const [asha, ben] = [await openBoard('Asha'), await world.peer('Ben', { c: [5, 5] })]
  const toggle = (name) => asha.evaluate((name) => window.overlay.toggleAttribute(name), name)
  const visible = async () => [ben.sees('Asha', 'cursor'), await asha.locator('[part=cursor]').count()]
  await asha.mouse.move(110, 60)
  await eventually(visible, [[10, 10], 1])
  await toggle('hide-mine')
  await asha.mouse.move(120, 70)
  await eventually(visible, [null, 1])
  await toggle('hide-others')
  await toggle('hide-mine')
  await eventually(visible, [[20, 20], 0])
})

test('clicking a face follows that view, until the follower pans or the leader leaves', async () => {
  const [asha, ben] = [await openBoard('Asha'), await world.peer('Ben', { viewport: [1000, 2000, 200, 100] })]
  const face = asha.getByRole('button', { name: 'Ben' })
  await face.click()
  await shows(asha, camera, { x: 1000, y: 1975, zoom: 2 })
  assert.deepEqual([await face.getAttribute('aria-pressed'), ben.sees('Asha', 'following')], ['true', ben.id])
  ben.set({ viewport: [0, 0, 800, 600] })
  await shows(asha, camera, { x: 0, y: 0, zoom: 0.5 })
  assert.ok(await asha.locator('[part=banner]', { hasText: 'Following Ben' }).isVisible())

  await setCamera(asha, { x: 5, y: 0, zoom: 0.5 })
  await eventually(() => [ben.sees('Asha', 'following'), ben.sees('Asha', 'viewport')], [null, [5, 0, 800, 600]])
  await face.click()
  await asha.locator('[part=banner]').waitFor()
  ben.leave()
  await asha.locator('[part=banner]').waitFor({ state: 'hidden' })
})

test('a page that limits the requested zoom goes on following', async () => {
  const [asha, ben] = [await openBoard('Asha'), await world.peer('Ben', { viewport: [100, 0, 4, 3] })]
  await asha.evaluate(() => {
    const limit = (event) => {
      event.stopPropagation()
      window.overlay.camera = { ...event.detail, zoom: Math.min(2, event.detail.zoom) }
    }
    addEventListener('presence-camera', limit, true)
  })
  await asha.getByRole('button', { name: 'Ben' }).click()
  await shows(asha, camera, { x: 100, y: 0, zoom: 2 })
  assert.equal(ben.sees('Asha', 'following'), ben.id)
})

test('with no camera, following scrolls, and scrolling ends it', async () => {
  const [asha, ben] = [
    await openBoard('Asha', { camera: false }),
    await world.peer('Ben', { viewport: [0, 2000, 400, 300] }),
  ]
  await asha.getByRole('button', { name: 'Ben' }).click()
  await shows(asha, () => document.querySelector('#board').scrollTop, 2000)
  ben.set({ viewport: [0, 900, 400, 300] })
  await shows(asha, () => document.querySelector('#board').scrollTop, 900)
  await asha.mouse.move(200, 200)
  await asha.mouse.wheel(0, 100)
  await eventually(() => ben.sees('Asha', 'following'), null)
})

test('two people who follow each other come to rest', async () => {
  const [asha, ben] = [
    await openBoard('Asha'),
    await openBoard('Ben', { browserOptions: { viewport: { width: 300, height: 600 } } }),
  ]
  await asha.getByRole('button', { name: 'Ben', exact: true }).click()
  await ben.getByRole('button', { name: 'Asha', exact: true }).click()
  await shows(asha, camera, { x: -100, y: 0, zoom: 1 })
  await sleep(400)
  assert.deepEqual(
    [await asha.evaluate(camera), await ben.evaluate(camera)],
    [
      { x: -100, y: 0, zoom: 1 },
      { x: 0, y: 0, zoom: 1 },
    ],
  )
})

test('in a crowd, somebody outside the sample can be followed, and somebody gone cannot', async () => {
  await world.peers(numbered(55))
  const [ben, asha] = [await world.peer('Ben', { viewport: [1, 2, 3, 4] }), await world.person('Asha')]
  assert.deepEqual(await asha.evaluate(() => room.others.get()), [])
  await asha.evaluate((id) => void room.follow({ id }, (rect) => (window.rect = rect)), ben.id)
  await shows(asha, () => [window.rect, room.following.get()?.name], [{ x: 1, y: 2, width: 3, height: 4 }, 'Ben'])
  ben.leave()
  await shows(asha, () => room.following.get(), null)
  await asha.evaluate((id) => void room.follow({ id }, () => {}), ben.id)
  await shows(asha, () => room.self.get().following, ben.id)
  await shows(asha, () => room.self.get().following ?? null, null)
})

test('a spotlight leads everybody, and one who declines is left alone until the next', async () => {
  const [asha, ben] = [await openBoard('Asha'), await openBoard('Ben', { browserOptions: { reducedMotion: 'reduce' } })]
  const presenter = await world.person('Pat', { claims: { role: 'presenter' } })
  const present = (x, on = true) =>
    presenter.evaluate(
      ([x, on]) => [room.setViewport({ x, y: 0, width: 400, height: 300 }), room.setSpotlight(on)],
      [x, on],
    )
  const x = () => window.overlay.camera.x

  await present(1000)
  await Promise.all([shows(asha, x, 1000), shows(ben, x, 1000)])
  assert.ok(await ben.getByRole('status').filter({ hasText: 'Pat is presenting' }).count())
  await ben.getByRole('button', { name: 'Stop following' }).click()
  await present(2000)
  await shows(asha, x, 2000)
  assert.equal(await ben.evaluate(x), 1000)

  await present(2000, false)
  await asha.locator('[part=banner]').waitFor({ state: 'hidden' })
  await present(3000)
  await shows(ben, x, 3000)
})

test('somebody off screen is an arrow at the edge, which jumps to them', async () => {
  const asha = await openBoard('Asha', { attributes: 'edge-arrows' })
  await world.peer('Ben', { c: [5000, 150] })
  await eventually(placeOf(asha, 'arrow'), [474, 200])
  const cleo = await world.peer('Cleo', { c: [5000, 151] })
  await asha.getByRole('button', { name: 'Jump to Cleo' }).click({ trial: true })
  await asha.getByRole('button', { name: 'Jump to Ben' }).click()
  cleo.leave()
  await eventually(placeOf(asha, 'cursor'), [300, 200])
  await eventually(() => asha.getByRole('button', { name: 'Jump' }).count(), 0)
})
