// The package as an application gets it: packed, installed in consumer/, and used with the real frameworks.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { before, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import { compile } from 'svelte/compiler'
import { eventually, shows, useWorld } from './support/world.js'

const world = useWorld()
const consumer = fileURLToPath(new URL('consumer', import.meta.url))

async function run(command, ...args) {
  const { stdout } = await promisify(execFile)(command, args, { cwd: consumer }).catch((error) =>
    assert.fail(error.message + error.stdout),
  )
  return stdout.trim()
}

before(async () => {
  const tarball = (await run('npm', 'pack', '../..')).split('\n').at(-1)
  await run(
    'npm',
    'install',
    '--prefix',
    '.',
    '--no-save',
    '--no-package-lock',
    '--offline',
    '--no-audit',
    `./${tarball}`,
  )
})

const svelte = {
  name: 'svelte',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.svelte$/ }, ({ path }) => ({ contents: compile(readFileSync(path, 'utf8'), {}).js.code })),
}

/** Bundles an application, and returns a function that opens it as somebody. */
async function bundle(entry) {
  const options = { absWorkingDir: consumer, entryPoints: [entry], bundle: true, format: 'esm', plugins: [svelte] }
  const { outputFiles, metafile } = await build({ ...options, write: false, metafile: true })
  assert.ok('node_modules/presenced/src/core/client.js' in metafile.inputs, 'the installed package is the one bundled')
  const script = world.serve(outputFiles[0].text, { 'content-type': 'text/javascript' })

  return async (name, claims, prepare) => {
    const settings = JSON.stringify({ url: world.server.url, token: world.server.token(name, claims), id: world.room })
    const page = await world.visit('about:blank')
    await prepare?.(page)
    await page.goto(
      world.serve(`<!doctype html><body data-settings='${settings}'><div id="app"></div><input id="other">
      <script type="module" src="${script}"></script>`),
    )
    return page
  }
}

const texts =
  (page, ...ids) =>
  () =>
    Promise.all(ids.map((id) => page.textContent(`#${id}`)))

test('the types pass strict tsc in an application', async () => {
  assert.equal(await run('../../node_modules/.bin/tsc', '--project', '.'), '')
})

test('React renders on a server', async () => {
  assert.equal(await run(process.execPath, 'server-render.js'), '0 loading')
})

test('React in StrictMode opens one socket, makes one entry, and runs each callback once', async () => {
  const open = await bundle('react.tsx')
  const cleo = await world.peer('Cleo')
  await world.peer('Dev', { room: 'elsewhere' })
  const asha = await open('Asha')
  await eventually(texts(asha, 'self', 'names', 'watched'), ['Asha', 'Cleo', '1'])
  const ben = await open('Ben')
  await eventually(texts(asha, 'names'), ['Cleo,Ben'])

  await ben.getByRole('button').click()
  await eventually(texts(asha, 'editing'), ['1'])
  await asha.getByRole('button').click()
  await eventually(texts(ben, 'editing'), ['1'])
  cleo.send({ t: 'event', name: 'wave', data: null })
  await shows(asha, () => [window.counts.joins, window.counts.events], [1, 1])
  assert.deepEqual(
    cleo.entries('Asha').map(({ viewing, data }) => [viewing, data]),
    [['Pricing', { tool: 'pen' }]],
  )
  assert.deepEqual(await asha.evaluate(() => seen.sockets.map(({ url }) => url.split('/').at(-1)).sort()), [
    'watch',
    'ws',
  ])

  await ben.evaluate(() => window.show('elsewhere'))
  await eventually(texts(asha, 'names', 'watched'), ['Cleo', '2'])
  await asha.evaluate(() => window.unmount())
  await eventually(() => cleo.received('left').map(({ reason }) => reason), ['closed', 'closed'])
})

test('cursor motion renders nothing in React, and a selector renders only when its result differs', async () => {
  const ben = await world.peer('Ben')
  const asha = await (await bundle('react.tsx'))('Asha')
  await eventually(() => [ben.sees('Asha', 'viewing')], ['Pricing'])
  ben.set({ activity: 'reading' })
  await eventually(texts(asha, 'activities'), ['reading'])
  await shows(asha, () => seen.sockets.every(({ sent }) => sent.length) && seen.sockets.length, 2)
  await world.peer('Dev', { room: 'elsewhere' })
  await eventually(texts(asha, 'watched'), ['1'])
  const before = await asha.evaluate(() => window.counts)

  for (const x of [100, 200, 300]) {
    ben.set({ c: [x, 0], viewport: [x, 0, 800, 600] })
    await asha.mouse.move(x, 30)
    await eventually(texts(asha, 'cursor'), [`${x}`])
  }
  await eventually(() => ben.sees('Asha', 'cursor'), [300, 30])
  assert.deepEqual(await asha.evaluate(() => window.counts), before)

  ben.set({ activity: 'editing' })
  await eventually(texts(asha, 'activities'), ['editing'])
  assert.equal(await asha.evaluate(() => window.counts.nameRenders), before.nameRenders)
})

test('Svelte reads the stores with no adapter', async () => {
  const open = await bundle('svelte.js')
  const [asha, ben] = [await open('Asha'), await open('Ben')]
  await eventually(texts(ben, 'names', 'editing'), ['Asha', ''])
  await ben.getByRole('button').click()
  await eventually(texts(asha, 'names', 'editing'), ['Ben', '1 editing'])
})

test("CodeMirror draws the other's caret, named by the token, while their editor has focus", async () => {
  const open = await bundle('codemirror.ts')
  const [asha, ben] = [await open('Asha', {}, (page) => page.clock.install()), await open('Ben', { color: '#0e7490' })]
  const carets = () =>
    asha
      .locator('.cm-ySelectionCaret')
      .evaluateAll((all) =>
        all.map((caret) => [caret.querySelector('.cm-ySelectionInfo').textContent, caret.style.backgroundColor]),
      )
  const bensCaret = [['Ben', 'rgb(14, 116, 144)']]

  await ben.locator('.cm-content').click()
  for (let letters = 0; letters < 5; letters++) await ben.keyboard.press('Shift+ArrowLeft')
  await eventually(() => asha.locator('.cm-ySelection').allTextContents(), ['world'])
  assert.deepEqual(await carets(), bensCaret)

  // Yjs forgets a peer that has been still for 30 s.
  await asha.evaluate(() => window.awareness.on('change', ({ removed }) => seen.log.push(...removed)))
  await asha.clock.fastForward(40_000)
  await asha.clock.runFor(3000)
  assert.deepEqual([await carets(), await asha.evaluate(() => seen.log)], [bensCaret, []])

  await ben.evaluate(() => document.activeElement.blur())
  await eventually(carets, [])
  await ben.locator('.cm-content').focus()
  await eventually(carets, bensCaret)

  const state = { cursor: null }
  const { selection } = (await world.peer('Cleo')).entries('Ben')[0]
  await world.peer('Mallory', { selection: { yjs: selection.yjs, state } })
  await world.peer('Dev', { selection: { yjs: 7, state } })
  await shows(asha, () => [...window.awareness.getStates().values()].slice(1).map(({ user }) => user.name), [
    'Ben',
    'Dev',
  ])
  await ben.evaluate(() => window.unbind())
  await eventually(carets, [])
})
