// What a test file works in: the real server, Chromium, and a site of another origin with a token endpoint.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { after, afterEach, before, beforeEach } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { launchBrowser } from './browser.js'
import { startProxy } from './proxy.js'
import { connect, record } from './page.js'
import { joinAsPeer } from './peer.js'
import { startServer } from './server.js'

export { sleep }

/** Waits until `read` gives `expected`, or passes it if that is a function. */
export async function eventually(read, expected = true, timeout = 15_000) {
  const deadline = performance.now() + timeout
  for (;;) {
    const actual = await read()
    try {
      if (typeof expected === 'function') assert.ok(expected(actual), `${JSON.stringify(actual)} fails ${expected}`)
      else assert.deepEqual(actual, expected)
      return actual
    } catch (error) {
      if (performance.now() > deadline) throw error
      await sleep(20)
    }
  }
}

/** Waits until a function that runs in the page gives `expected`. */
export const shows = (page, read, expected) => eventually(() => page.evaluate(read), expected)

/** The messages of a type that a page has sent, on any socket. */
export const sentBy = (page, type) =>
  page.evaluate(
    (t) => seen.sockets.flatMap(({ sent }) => sent.map(({ message }) => message)).filter((m) => m.t === t),
    type,
  )

export function useWorld(settings, launch = launchBrowser) {
  let [browser, site, count] = [null, null, 0]
  const [cleanups, pageErrors] = [[], []]
  const routes = new Map()

  const world = {
    /** A room of this test's own. */
    room: '',

    defer: (cleanup) => cleanups.push(cleanup),

    /** Serves a body on the site, and returns its address. */
    serve(body, headers = { 'content-type': 'text/html; charset=utf-8' }) {
      return route((_, response) => response.writeHead(200, headers).end(body))
    },

    /** A token endpoint. A test may change its `claims`, queue `failures` as status codes, and read its `requests`. */
    backend(name, claims = {}) {
      const backend = { claims, failures: [], requests: [] }
      backend.url = route(async (request, response) => {
        const body = await json(request)
        backend.requests.push({ ...body, cookie: request.headers.cookie, at: performance.now() })
        if (backend.failures.length) return response.writeHead(backend.failures.shift()).end()
        const given = typeof backend.claims === 'function' ? backend.claims(body, backend) : backend.claims
        response.end(JSON.stringify({ token: world.server.token(name, given) }))
      })
      return backend
    },

    /** Opens a page. Anything that it throws fails the test. */
    async visit(url, options) {
      const page = await browser.newPage({ viewport: { width: 800, height: 600 }, ...options })
      page.setDefaultTimeout(15_000)
      page.on('pageerror', (error) => pageErrors.push(error.message))
      world.defer(() => page.close())
      await page.addInitScript(record)
      await page.goto(url)
      return page
    },

    /** A page with the core client, in this test's room unless `id` says otherwise. A `null` name is a guest. */
    async person(name, { html = '', claims, browserOptions, prepare, ...options } = {}) {
      const backend = name && world.backend(name, claims)
      const page = await world.visit(world.serve(`<!doctype html><body style="margin:0">${html}`), browserOptions)
      await prepare?.(page)
      const { url } = world.server
      await page.evaluate(connect, { modules: url, url, id: world.room, tokenUrl: backend?.url, ...options })
      return Object.assign(page, { backend })
    },

    /** A page with the elements, as its author would write it. */
    async elements(name, html, { claims, url = world.server.url, browserOptions, headers } = {}) {
      const backend = world.backend(name, claims)
      const address = world.serve(
        `<!doctype html><html lang="en"><title>Test</title>
        <script type="module" src="${world.server.url}/client/elements.js"></script>
        <presence-provider url="${url}" token-url="${backend.url}">${html}</presence-provider>`,
        { 'content-type': 'text/html; charset=utf-8', 'set-cookie': `session=${name}`, ...headers },
      )
      return Object.assign(await world.visit(address, browserOptions), { backend })
    },

    /** Somebody on a bare socket, who records what the server says. */
    async peer(name, { room = world.room, claims, ...fields } = {}) {
      const peer = await joinAsPeer(world.server.url, room, { token: world.server.token(name, claims), ...fields })
      world.defer(peer.leave)
      return peer
    },

    peers: (names, fields) => Promise.all(names.map((name) => world.peer(name, fields))),

    async proxy(url = world.server.url) {
      const proxy = await startProxy(url)
      world.defer(proxy.stop)
      return proxy
    },

    /** The errors that pages have thrown, for a test that expects some. */
    takePageErrors: () => pageErrors.splice(0),
  }

  function route(handle) {
    const path = `/${routes.size}`
    routes.set(path, handle)
    return `http://127.0.0.1:${site.address().port}${path}`
  }

  before(async () => {
    site = createServer((request, response) =>
      (routes.get(request.url) ?? (() => response.writeHead(404).end()))(request, response),
    )
    await once(site.listen(0, '127.0.0.1'), 'listening')
    world.settings = { PRESENCE_GUEST_ORIGINS: `http://127.0.0.1:${site.address().port}`, ...settings }
    world.server = await startServer(world.settings)
    browser = await launch()
  })
  beforeEach(() => (world.room = `room:${++count}`))
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup()
    assert.deepEqual(world.takePageErrors(), [])
  })
  after(async () => {
    await browser?.close()
    await world.server?.stop()
    site.close().closeAllConnections()
  })
  return world
}

export const numbered = (count) => Array.from({ length: count }, (_, index) => `Person ${index + 1}`)
