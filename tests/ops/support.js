// Real programs on loopback ports, which end with the test that started them.
import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient } from '../../client/src/index.js'

export const root = resolve(import.meta.dirname, '../..')
export const binary = resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', 'debug/presenced')
export const key = randomBytes(32).toString('hex')
export const read = (path) => readFileSync(join(root, path), 'utf8')

const folder = mkdtempSync(join(tmpdir(), 'presenced-ops-'))
process.on('exit', () => rmSync(folder, { recursive: true }))

/** Retries `check` until it stops throwing, and returns its result. */
export async function eventually(check, seconds = 30) {
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(100)) {
    try {
      return await check()
    } catch (error) {
      if (Date.now() > deadline) throw error
    }
  }
}

export async function get(url, bearer) {
  const response = await fetch(url, { headers: bearer && { authorization: `Bearer ${bearer}` } })
  const text = await response.text()
  assert.equal(response.status, 200, `${url}: ${text}`)
  return response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text
}

export async function freeAddress() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return `127.0.0.1:${port}`
}

export const scratch = (name) => join(mkdtempSync(join(folder, 'run-')), name)

/** A copy of one of the repository's files, with each `[from, to]` replaced once. */
export function adapt(path, ...changes) {
  let text = read(path)
  for (const [from, to] of changes) {
    assert.ok(text.includes(from), `${path} no longer has "${from}"`)
    text = text.replace(from, to)
  }
  const copy = scratch('config')
  writeFileSync(copy, text)
  return copy
}

export function start(t, program, args, env = {}) {
  const child = spawn(program, args, { cwd: folder, env: { ...process.env, ...env }, stdio: ['ignore', 'ignore', 'pipe'] })
  child.log = []
  createInterface(child.stderr).on('line', (line) => child.log.push(line))
  child.ended = once(child, 'close').then(([code]) => code && t.diagnostic(`${program}: ${child.log.join('\n')}`))
  t.after(() => {
    child.kill()
    return child.ended
  })
  return child
}

export async function startRedis(t) {
  const address = await freeAddress()
  const [host, port] = address.split(':')
  return { url: `redis://${address}`, child: start(t, 'redis-server', ['--bind', host, '--port', port, '--save', '']) }
}

/** A ready gateway with the demo on. */
export async function startGateway(t, settings = {}, program = binary) {
  const child = start(t, program, ['serve', '--demo'], {
    PRESENCE_LISTEN: '127.0.0.1:0',
    PRESENCE_METRICS_LISTEN: '127.0.0.1:0',
    PRESENCE_JWT_SECRET: key,
    PRESENCE_API_KEY: key,
    PRESENCE_DRAIN_DELAY: '0s',
    PRESENCE_DRAIN: '100ms',
    ...settings,
  })
  const { address, metrics } = await eventually(() => {
    const line = child.log.find((line) => line.includes('"message":"listening"'))
    return JSON.parse(line ?? assert.fail(child.log.join('\n')))
  })
  await eventually(() => get(`http://${address}/readyz`))
  return { url: `http://${address}`, address, metrics, child }
}

export function startGateways(t, redis, settings = {}) {
  return Promise.all([1, 2].map(() => startGateway(t, { PRESENCE_REDIS_URL: redis.url, ...settings })))
}

/** A guest, through the browser client. */
export function guest(t, url) {
  const client = createClient({ url })
  t.after(() => client.close())
  return client
}

export async function joinRoom(t, url, name) {
  const room = guest(t, url).join(name)
  await eventually(() => assert.ok(room.self.get(), `could not join ${name} at ${url}`))
  return room
}

/** The first event that a socket gets after it has sent `message`, or its close code. */
export function firstAnswer(url, message, headers) {
  const socket = new WebSocket(url.replace('http', 'ws'), { headers })
  return new Promise((answer) => {
    socket.onopen = () => socket.send(JSON.stringify(message))
    socket.onmessage = ({ data }) => answer(JSON.parse(data)[0].t)
    socket.onclose = ({ code }) => answer(code)
    socket.onerror = () => answer('error')
  }).finally(() => socket.close())
}

/** The demo page, and each script and style sheet that it names, load from under `url`. */
export async function assertServesDemo(url) {
  const page = await get(`${url}/`)
  const files = [...page.matchAll(/(?:src|href)="([^"]+\.(?:js|css))"/g)].map(([, path]) => new URL(path, `${url}/`).href)
  assert.notDeepEqual(files, [])
  for (const file of files) {
    assert.ok(file.startsWith(url), `${file} is outside ${url}`)
    await get(file)
  }
  assert.equal(await get(`${url}/client/index.js`), read('client/src/index.js'))
}

export const output = (program, ...args) => execFileSync(program, args, { cwd: root, encoding: 'utf8' })
