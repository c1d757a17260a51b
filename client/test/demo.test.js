import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import axe from 'axe-core'
import { eventually, useWorld } from './support/world.js'

const world = useWorld()

const PHONE = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true }
const DESKTOP = { viewport: { width: 1280, height: 800 } }

async function open(name, options = DESKTOP, url = world.server.url) {
  const page = await world.visit(`${url}/#${name}`, options)
  await page.getByRole('button', { name: '(you)' }).waitFor()
  return page
}
const myName = async (page) =>
  (await page.getByRole('button', { name: '(you)' }).getAttribute('aria-label')).split(' (')[0]
const inRoom = async (room) => (await world.server.rest('GET', `/v1/rooms/${room}/viewers?limit=0`)).count
const transform = (page) => () => page.locator('#world').evaluate(({ style }) => style.transform)

for (const [size, options] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  test(`axe-core finds nothing on any page of a ${size}, light or dark, and nothing overflows`, async () => {
    // A still scene with every kind of mark in it.
    await world.peer('Ben', { room: 'demo:board', c: [300, 300], selection: 'Ideas 0' })
    await world.peer('Cleo', { room: 'demo:board', c: [9000, 300] })
    await Promise.all(
      ['idle', 'away', 'idle', 'away', 'idle'].map((status, index) =>
        world.peer(`Guest ${index}`, { room: 'demo:board', status }),
      ),
    )
    const selection = { field: 'pricing', start: 12, end: 16 }
    await world.peer('Ben', { room: 'demo:document', viewing: 'Pricing', activity: 'editing', selection })
    await world.peer('Ben', { room: 'demo:ticket:1042', activity: 'replying' })

    const page = await open('board', options)
    await page.evaluate(axe.source)
    for (const [name, mark] of [
      ['Whiteboard', '[part=arrow]:visible'],
      ['Document', '[part=selection]'],
      ['Tickets', 'a >> text=Ben is replying'],
    ]) {
      await page.getByRole('link', { name }).click()
      await page.locator(mark).first().waitFor()
      for (const colorScheme of ['light', 'dark']) {
        await page.emulateMedia({ colorScheme })
        const { violations } = await page.evaluate(() => window.axe.run())
        assert.deepEqual(
          violations.flatMap(({ id, nodes }) =>
            nodes.map(({ target, failureSummary }) => `${id} ${target} ${failureSummary}`),
          ),
          [],
          `${name}, ${colorScheme}`,
        )
      }
      const widths = await page.evaluate(() => ['html', 'main'].map((name) => document.querySelector(name).scrollWidth))
      assert.deepEqual(widths, [options.viewport.width, options.viewport.width], name)
    }
  })
}

test('the whiteboard shares selections, pans, zooms, and follows until a drag', async () => {
  const [first, second] = [await open('board'), await open('board')]
  const name = await myName(first)
  await first.getByRole('button', { name: 'Dark mode' }).click()
  await eventually(() => second.locator('.selected .selected-by').allTextContents(), [name])

  const home = await transform(first)()
  await first.getByRole('button', { name: 'Zoom in' }).click()
  await first.mouse.move(640, 400)
  await first.mouse.wheel(2500, 0)
  await second.getByRole('button', { name: `Jump to ${name}` }).waitFor()
  await second.getByRole('button', { name, exact: true }).click()
  const corner = (page) => page.locator('.frame').first().boundingBox()
  const led = await corner(first)
  assert.notEqual(await transform(first)(), home)
  await eventually(
    () => corner(second),
    ({ x, width }) => Math.abs(x - led.x) < 2 && Math.abs(width - led.width) < 1,
  )

  await second.mouse.move(600, 500)
  await second.mouse.down()
  await second.mouse.move(700, 500, { steps: 3 })
  await second.mouse.up()
  await second.locator('[part=banner]').waitFor({ state: 'hidden' })
  assert.ok(Math.abs((await corner(second)).x - led.x - 100) < 3)
})

test('two fingers zoom the whiteboard', async () => {
  const page = await open('board', PHONE)
  const zoom = async () => parseInt(await page.locator('#zoom-fit').textContent())
  const before = await zoom()
  const session = await page.context().newCDPSession(page)
  for (const [type, spread] of [
    ['touchStart', 40],
    ['touchMove', 60],
    ['touchMove', 80],
  ]) {
    await session.send('Input.dispatchTouchEvent', {
      type,
      touchPoints: [-1, 1].map((side) => ({ x: 187 + side * spread, y: 400 })),
    })
  }
  await eventually(zoom, (after) => Math.abs(after - 2 * before) <= 1)
})

test('the document says "2 others editing" on a section, and relays its text', async () => {
  const [reader, ...writers] = [await open('document'), await open('document'), await open('document')]
  for (const writer of writers) await writer.getByLabel('Pricing', { exact: true }).focus()
  await eventually(() => reader.locator('section [part=label]').allTextContents(), ['', '2 others editing', '', ''])
  await writers[0].keyboard.type('Free! ')
  await eventually(
    () => reader.inputValue('#pricing'),
    (text) => text.includes('Free! '),
  )
  assert.equal(await reader.locator('[part=caret]').count(), 2)
})

test('the queue says who is viewing and replying, and a reply arrives', async () => {
  const [agent, other] = [await open('tickets/1041'), await open('tickets/1042')]
  const row = agent.getByRole('link', { name: 'Charged twice' })
  await world.peers(['Ben', 'Cleo'], { room: 'demo:ticket:1042' })
  await other.getByLabel('Reply', { exact: true }).fill('Refunded')
  const sentence = `${await myName(other)} is replying`
  await eventually(() => row.locator('[part=label]').allTextContents(), [sentence, '3 others viewing'])
  await row.click()
  await agent.locator('form').getByText(sentence).waitFor()
  await other.getByRole('button', { name: 'Send reply' }).click()
  await agent.locator('.reply', { hasText: 'Refunded' }).waitFor()
  await eventually(() => agent.locator('form [part=label]').textContent(), '')
})

test('a visitor who is alone can add simulated people to every page, also under a path prefix', async () => {
  const { hostname, port } = new URL(world.server.url)
  const forward = ({ url, method, headers }) =>
    request({ hostname, port, method, headers, path: url.replace('/presence', '') })
  const proxy = createServer((asked, answer) => {
    if (!asked.url.startsWith('/presence/')) return answer.writeHead(404).end()
    forward(asked)
      .on('response', (got) => got.pipe(answer.writeHead(got.statusCode, got.headers)))
      .end()
  }).on('upgrade', (asked, near) => {
    if (!asked.url.startsWith('/presence/')) return near.destroy()
    const upgraded = ({ headers }, far) => {
      near.write(
        `HTTP/1.1 101 Switching Protocols\r\n${Object.entries(headers)
          .map(([key, value]) => `${key}: ${value}\r\n`)
          .join('')}\r\n`,
      )
      for (const end of [near, far]) end.on('error', () => end.destroy())
      near.pipe(far).pipe(near)
    }
    forward(asked).on('upgrade', upgraded).end()
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  world.defer(() => proxy.close())

  const page = await open('board', DESKTOP, `http://127.0.0.1:${proxy.address().port}/presence`)
  await page.getByRole('button', { name: 'Add simulated people' }).click()
  await eventually(() => page.locator('[part=cursor]').count(), 5)
  await page.getByRole('link', { name: 'Document' }).click()
  await page
    .locator('section')
    .getByText(/others? editing/)
    .first()
    .waitFor()
  await page.getByRole('link', { name: 'Tickets' }).click()
  await page
    .getByText(/others? viewing/)
    .first()
    .waitFor()
  await page.getByRole('button', { name: 'Remove 5' }).click()
  await eventually(() => Promise.all(['demo:board', 'demo:document'].map(inRoom)), [0, 0])
})

test('one command adds 300 people, and they leave when it is interrupted', async () => {
  const page = await open('board')
  const cwd = fileURLToPath(new URL('..', import.meta.url))
  const command = spawn('npm', ['run', 'crowd', '--', '--url', world.server.url], {
    cwd,
    detached: true,
    stdio: 'ignore',
  })
  try {
    await page.getByRole('button', { name: '+295 more' }).waitFor({ timeout: 30_000 })
    await eventually(
      () => page.locator('[part=cursor]').count(),
      (count) => count >= 15,
    )
  } finally {
    process.kill(-command.pid, 'SIGINT')
  }
  await eventually(() => inRoom('demo:board'), 1, 5000)
})
