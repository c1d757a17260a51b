import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { eventually, numbered, shows, sleep, useWorld } from './support/world.js'

const world = useWorld()

const inRoom = (html) => `<presence-room room="${world.room}">${html}</presence-room>`
const label = (page, element) => () => page.locator(`${element} [part=label]`).textContent()
const buttons = (page) => () => page.getByRole('button').evaluateAll((all) => all.map(({ ariaLabel }) => ariaLabel))

async function openAnnouncer() {
  const page = await world.elements('Asha', inRoom('<presence-avatars announce></presence-avatars>'))
  await page.getByRole('button', { name: '(you)' }).waitFor()
  await page.locator('[aria-live=polite]').evaluate((region) => {
    new MutationObserver(() => seen.log.push(region.textContent)).observe(region, { childList: true })
  })
  return page
}

test('one script tag and two elements say "3 others viewing", without joining', async () => {
  const [ben, cleo, dev] = await world.peers(['Ben', 'Cleo', 'Dev'])
  const asha = await world.elements('Asha', `<presence-badge room="${world.room}" max="2"></presence-badge>`)
  await eventually(label(asha, 'presence-badge'), '3 others viewing')
  assert.equal(await asha.locator('[part=face]').count(), 2)
  assert.deepEqual(
    asha.backend.requests.map(({ rooms, intent, cookie }) => [rooms, intent, cookie]),
    [[[world.room], 'watch', 'session=Asha']],
  )
  assert.deepEqual(ben.entries('Asha'), [])
  cleo.leave()
  dev.leave()
  await eventually(label(asha, 'presence-badge'), '1 other viewing')
  ben.leave()
  await eventually(label(asha, 'presence-badge'), '')
})

test("the manual's first two pages work as written", async () => {
  const manual = readFileSync(new URL('../../docs/client.md', import.meta.url), 'utf8').replaceAll(
    'http://127.0.0.1:8080',
    world.server.url,
  )
  const [cursors, list] = [...manual.matchAll(/```html\n(.*?)```/gs)].map(([, html]) => world.serve(html))
  const [first, second, third] = [await world.visit(cursors), await world.visit(cursors), await world.visit(list)]
  await eventually(label(third, 'presence-badge'), '2 others viewing')
  await first.mouse.move(300, 400)
  await eventually(() => second.locator('[part=cursor]').boundingBox(), { x: 300, y: 400, width: 0, height: 0 })
})

test('the token endpoint is retried after a 500, and not after a 401', async () => {
  const asha = await world.elements('Asha', '')
  asha.backend.failures.push(500, 401)
  await asha.locator('presence-provider').evaluate((provider, html) => {
    provider.addEventListener('presence-error', ({ detail }) => seen.log.push(detail.code))
    provider.innerHTML = html
  }, inRoom(''))
  await shows(asha, () => [document.querySelector('presence-room').dataset.status, seen.log], [
    'closed',
    ['token', 'unauthorized'],
  ])
})

test('a room joins on attach, survives a move, follows its attributes and leaves on removal', async () => {
  const [ben, cleo] = [await world.peer('Ben'), await world.peer('Cleo', { room: 'elsewhere' })]
  const asha = await world.elements('Asha', `${inRoom('<presence-avatars></presence-avatars>')}<div></div>`)
  const element = asha.locator('presence-room')
  await eventually(buttons(asha), ['Asha (you)', 'Ben'])
  await element.evaluate((node) => {
    document.querySelector('div').append(node)
    node.setAttribute('viewing', 'Pricing')
  })
  await eventually(() => ben.sees('Asha', 'viewing'), 'Pricing')
  assert.equal(await asha.evaluate(() => seen.sockets.length), 1)
  await element.evaluate((node) => node.setAttribute('room', 'elsewhere'))
  await eventually(buttons(asha), ['Asha (you), Pricing', 'Cleo'])
  await element.evaluate((node) => node.remove())
  await eventually(() => [ben, cleo].map((peer) => peer.received('left').length), [1, 1])
})

test('a provider takes a client of your own, also through a shadow root', async () => {
  await world.peer('Ben')
  const asha = await world.person('Asha', { html: '<presence-provider><div></div></presence-provider>' })
  await asha.evaluate(
    async ([url, id]) => {
      document.querySelector('presence-provider').client = client
      await import(`${url}/client/elements.js`)
      const html = `<presence-room room="${id}"><presence-avatars></presence-avatars></presence-room>`
      document.querySelector('div').attachShadow({ mode: 'open' }).innerHTML = html
    },
    [world.server.url, world.room],
  )
  await eventually(buttons(asha), ['Asha (you)', 'Ben'])
  assert.equal(await asha.evaluate(() => seen.sockets.length), 1)
})

test('a misplaced element says what it lacks', async () => {
  await world.elements(
    'Asha',
    `<presence-avatars></presence-avatars>${inRoom('<presence-cursors for="nope"></presence-cursors>')}`,
  )
  const pageErrors = []
  await eventually(
    () => {
      pageErrors.push(...world.takePageErrors())
      return pageErrors
    },
    [
      '<presence-avatars> must be inside a <presence-room>',
      '<presence-cursors for="nope">: there is no element with that id',
    ],
  )
})

test('avatars are named buttons, dimmed when idle, badged when away, and steady through a reconnect', async () => {
  await world.peer('Ben', { activity: 'editing', viewing: 'Pricing', claims: { color: '#ffe000' } })
  await world.peer('Cleo', { status: 'idle', claims: { color: '#ffe000' } })
  const dev = await world.peer('Dev', { status: 'away' })
  const asha = await world.elements('Asha', inRoom('<presence-avatars></presence-avatars>'))
  await eventually(buttons(asha), ['Asha (you)', 'Ben, editing, Pricing', 'Cleo, idle', 'Dev, away'])
  const looks = () =>
    asha.locator('[part=face]').evaluateAll((faces) =>
      faces.slice(1).map((face) => {
        const { backgroundColor, borderStyle } = getComputedStyle(face)
        return [
          face.dataset.initials,
          backgroundColor === 'rgb(255, 224, 0)',
          borderStyle,
          face.querySelector('svg').checkVisibility(),
        ]
      }),
    )
  const expected = [
    ['B', true, 'none', false],
    ['C', false, 'dashed', false],
    ['D', false, 'dashed', true],
  ]
  assert.deepEqual(await looks(), expected)
  dev.drop()
  await shows(asha, () =>
    document
      .querySelector('presence-room')
      .joined.get()
      .others.get()
      .some(({ status }) => status === 'reconnecting'),
  )
  assert.deepEqual(await looks(), expected)
})

test('a picture replaces the initials only if it loads', async () => {
  const picture = world.serve('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', {
    'content-type': 'image/svg+xml',
  })
  await world.peer('Ben', { claims: { avatar: new URL(picture).pathname } })
  await world.peer('Cleo', { claims: { avatar: '/missing.png' } })
  const asha = await world.elements('Asha', `<presence-badge room="${world.room}"></presence-badge>`)
  const pictures = () =>
    asha.locator('img').evaluateAll((all) => all.map((img) => [img.complete, img.checkVisibility()]))
  await eventually(pictures, [
    [true, true],
    [true, false],
  ])
})

test("an avatar has none of a button's default border or padding", async () => {
  const asha = await world.elements('Asha', inRoom('<presence-avatars></presence-avatars>'))
  const size = await asha.getByRole('button').evaluate(({ offsetWidth, offsetHeight }) => [offsetWidth, offsetHeight])
  assert.deepEqual(size, [32, 32])
})

test('"+116" opens the full list of a crowd, from the keyboard too', async () => {
  await world.peers(numbered(120))
  const asha = await world.elements('Asha', inRoom('<presence-avatars max="5"></presence-avatars>'))
  await asha.getByRole('button', { name: '+116 more' }).press('Enter')
  const listed = asha.getByRole('group', { name: '121 people here' }).getByRole('button')
  await eventually(() => listed.count(), 121)
  await asha.keyboard.press('Escape')
  await eventually(() => listed.count(), 0)
})

test('writing in a field tells the others, until it is emptied or left', async () => {
  const html = inRoom(`<presence-activity name="replying" for="box"></presence-activity><textarea id="box"></textarea>
    <presence-badge viewing="Pricing" activity="editing"></presence-badge>`)
  const [asha, ben] = [await world.elements('Asha', html), await world.elements('Ben', html)]
  const sentence = label(asha, 'presence-activity')
  for (const stop of [() => ben.fill('#box', ''), () => ben.locator('#box').blur()]) {
    await ben.fill('#box', 'Hello')
    await eventually(sentence, 'Ben is replying')
    await stop()
    await eventually(sentence, '')
  }
  const peers = [await world.peer('Cleo', { activity: 'replying' }), await world.peer('Dev', { activity: 'replying' })]
  await eventually(sentence, 'Cleo and Dev are replying')
  await ben.fill('#box', 'Hello again')
  await eventually(sentence, '3 people are replying')
  for (const peer of peers) peer.set({ viewing: 'Pricing', activity: 'editing' })
  await eventually(label(asha, 'presence-badge'), '2 others editing')
})

test('a remote caret is drawn where it is in the text, and has a sentence', async () => {
  const html =
    inRoom(`<textarea id="notes" rows="4" style="font:20px/30px monospace;padding:10px;border:0;margin:40px">one\ntwo three</textarea>
    <presence-carets for="notes"></presence-carets>`)
  const [asha, ben] = [await world.elements('Asha', html), await world.elements('Ben', html)]
  await ben.focus('#notes')
  await ben.locator('#notes').evaluate((field) => field.setSelectionRange(8, 13))
  await asha
    .getByRole('paragraph')
    .getByText('Ben is at line 2, column 5, with 5 selected')
    .waitFor({ state: 'attached' })
  const [field, selection] = [
    await asha.locator('#notes').boundingBox(),
    await asha.locator('[part=selection]').boundingBox(),
  ]
  assert.ok(Math.abs(selection.x - field.x - 10 - (selection.width / 5) * 4) < 1, 'four letters in')
  assert.ok(Math.abs(selection.y + selection.height / 2 - field.y - 55) < 2, 'on the second line')
  await ben.locator('#notes').blur()
  await eventually(() => asha.locator('[part=caret]').count(), 0)
})

test('the live region speaks in batches, and never of motion or typing', async () => {
  const [ben, cleo] = await world.peers(['Ben', 'Cleo'])
  const asha = await openAnnouncer()
  await world.peers(numbered(8))
  await shows(asha, () => seen.log, ['8 people joined'])
  ben.set({ activity: 'editing', viewing: 'Pricing' })
  cleo.leave()
  await shows(asha, () => seen.log.slice(1), ['Cleo left. Ben started editing Pricing'])
  ben.set({ c: [1, 1], activity: 'typing' })
  await sleep(1900)
  assert.equal(await asha.evaluate(() => seen.log.length), 2)
})

test('in a crowd the live region gives only the count', async () => {
  await world.peers(numbered(49))
  const asha = await openAnnouncer()
  await world.peers(['Ben', 'Cleo', 'Dev'], { activity: 'editing' })
  await shows(asha, () => seen.log, ['53 people here'])
})

test('labels can be translated, and parts and properties styled', async () => {
  await world.peers(['Ben', 'Cleo'])
  const asha = await world.elements(
    'Asha',
    `<presence-badge room="${world.room}"></presence-badge>
    <style>presence-badge { --presence-size: 40px } presence-badge::part(face) { border-radius: 3px }</style>`,
  )
  await eventually(label(asha, 'presence-badge'), '2 others viewing')
  await asha.evaluate(async (url) => {
    const { setLabels } = await import(`${url}/client/elements.js`)
    setLabels({ others: (count) => `${count} weitere sehen zu` })
  }, world.server.url)
  await eventually(label(asha, 'presence-badge'), '2 weitere sehen zu')
  const style = await asha
    .locator('[part=face]')
    .first()
    .evaluate((face) => [face.offsetWidth, getComputedStyle(face).borderRadius])
  assert.deepEqual(style, [40, '3px'])
})

test("peers' fields stay text, under a strict content security policy", async () => {
  const markup = '<b id=bold>Ben</b>'
  const ben = await world.peer(markup, { c: [9, 9], viewing: markup, activity: 'typing', viewport: [0, 0, 0, 0] })
  const { host } = new URL(world.server.url)
  const policy = `default-src 'none'; script-src ${host}; connect-src 'self' ws://${host}; require-trusted-types-for 'script'`
  const html = inRoom(`<presence-avatars max="1" announce></presence-avatars><presence-badge></presence-badge>
    <presence-activity></presence-activity><presence-cursors edge-arrows></presence-cursors>
    <input id="title"><presence-carets for="title"></presence-carets>`)
  const asha = await world.elements('Asha', html, { headers: { 'content-security-policy': policy } })
  await eventually(label(asha, 'presence-activity'), `${markup} is typing`)
  for (const selection of [markup, { field: 'title', start: {} }, { field: 'title', start: -5, end: 1e9 }])
    ben.set({ selection })
  await asha.getByRole('button', { name: '+1 more' }).click()
  await asha.getByRole('button', { name: `${markup}, typing, ${markup}` }).click()
  await asha.locator('[part=banner]', { hasText: `Following ${markup}` }).waitFor()
  await eventually(() => asha.locator('[part=name]').allTextContents(), [markup, markup])

  assert.equal(await asha.locator('#bold').count(), 0)
  assert.equal(await asha.locator('presence-badge [part=face]').evaluate((face) => face.offsetWidth), 24)
  const violations = await asha.evaluate(() => {
    const observer = new ReportingObserver((reports) => seen.log.push(...reports), {
      types: ['csp-violation'],
      buffered: true,
    })
    observer.observe()
    return new Promise((resolve) => setTimeout(() => resolve(seen.log.map(({ body }) => body.effectiveDirective)), 50))
  })
  assert.deepEqual(violations, [])
})
