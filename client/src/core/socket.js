// A connection that keeps coming back: tokens, heartbeats, close codes and the page's lifecycle.
// It never reads the clock or a token's `exp`, so a wrong clock cannot mislead it.

import { all, listen } from '../util/listen.js'
import { createStore } from '../util/store.js'
/** @import { ClientOptions, ConnectionStatus, PresenceError, TokenNeed } from '../types.js' */

/** Six tries fit in the server's 8 s of grace. */
const FIRST_RETRY = 200
const LONGEST_RETRY = 10_000
/** Time for a token, the upgrade and the server's first word. */
const HANDSHAKE = 10_000
/** A connection that lasts this long was a success, and backoff starts over. */
const STABLE_AFTER = 5000

const LEAVE = 1000
const KEEP_MY_PLACE = 4000
const BAD_TOKEN = 4401
/** @type {Record<number, string>} The close codes that another try cannot cure. */
const FINAL = { 1009: 'too_large', 4400: 'invalid', 4403: 'forbidden', 4409: 'replaced' }

/** @param {number} failures */
const backoff = (failures) => Math.min(LONGEST_RETRY, FIRST_RETRY * 2 ** failures) * (0.5 + Math.random() / 2)

/** @typedef {Pick<ClientOptions, 'url' | 'getToken' | 'guest'>} Server */

/**
 * @param {Server} server
 * @param {string} path
 * @param {object} owner
 * @param {() => TokenNeed} owner.need What the token must cover.
 * @param {() => object} owner.hello The first message, without credentials.
 * @param {(events: any[]) => void} owner.receive
 * @param {(error: PresenceError) => void} [owner.fail]
 * @param {() => void} [owner.left] The page was put away, and its place given up.
 */
export function openSocket({ url, getToken, guest }, path, owner) {
  const status = createStore(/** @type {ConnectionStatus} */ ('connecting'))
  /** @type {WebSocket | undefined} */
  let ws
  /** @type {string | undefined} Kept over reconnects, so that a deploy does not stampede the backend. */
  let token
  /** @type {string[]} */
  let covered = []
  /** Raised whenever a connection ends, so that its late answers are ignored. */
  let generation = 0
  let failures = 0
  let waiting = false
  let silence = HANDSHAKE
  let heardAt = Infinity
  let timer = 0
  let tokenTimer = 0

  /** @type {(run: () => void, delay: number) => void} */
  function schedule(run, delay) {
    clearTimeout(timer)
    timer = setTimeout(run, delay)
  }

  /** @param {object} message */
  function send(message) {
    const open = ws?.readyState === 1
    if (open) ws?.send(JSON.stringify(message))
    return open
  }

  const needsToken = () => getToken && !(token && owner.need().rooms.every((room) => covered.includes(room)))

  /**
   * Asks the application for a token until it gives one, unless this connection ends first.
   * @param {() => void} then
   */
  async function fetchToken(then, tries = 0) {
    const asked = generation
    const need = owner.need()
    try {
      const fresh = await getToken?.(need)
      if (asked !== generation) return
      if (!fresh) return stop({ code: 'unauthorized', message: 'getToken gave no token' })
      token = fresh
      covered = need.rooms
    } catch (error) {
      if (asked !== generation) return
      owner.fail?.({ code: 'token', message: `getToken failed: ${error}` })
      if (!ws) return retry()
      clearTimeout(tokenTimer)
      tokenTimer = setTimeout(() => fetchToken(then, tries + 1), backoff(tries))
      return
    }
    then()
  }

  /** Sends the first message, or a newer one in its place. */
  function greet() {
    if (ws?.readyState !== 1) return
    if (needsToken()) fetchToken(greet)
    else send({ ...owner.hello(), ...(getToken ? { token } : { guest }) })
  }

  function connect() {
    waiting = false
    schedule(retry, (silence = HANDSHAKE))
    if (needsToken()) fetchToken(dial)
    else dial()
  }

  function dial() {
    ws = new WebSocket(url + path)
    ws.onopen = greet
    ws.onmessage = ({ data }) => receive(JSON.parse(data))
    ws.onclose = ({ code, reason }) => {
      const final = FINAL[code] ?? (code === BAD_TOKEN && !getToken && 'unauthorized')
      if (final) return stop({ code: final, message: reason || `closed with ${code}` })
      if (code === BAD_TOKEN) {
        token = undefined
        owner.fail?.({ code: 'token', message: reason || 'the token was refused' })
      }
      retry()
    }
  }

  /** @param {any[]} events */
  function receive(events) {
    const arrived = generation
    /** @type {ConnectionStatus} */
    let next = status.get() === 'degraded' ? 'degraded' : 'connected'
    for (const event of events) {
      if (event.heartbeat) silence = 2 * event.heartbeat
      // Answered here and not from a timer, which a hidden tab may run only once a minute.
      if (event.t === 'ping') send({ t: 'pong' })
      if (event.t === 'expiring') fetchToken(() => send({ t: 'auth', token }))
      if (event.t === 'degraded') next = event.on ? 'degraded' : 'connected'
    }
    heardAt = Math.min(heardAt, performance.now())
    schedule(retry, silence)
    owner.receive(events)
    if (arrived === generation) status.set(next)
  }

  /** @param {number} code */
  function hangUp(code) {
    generation++
    waiting = false
    clearTimeout(timer)
    clearTimeout(tokenTimer)
    if (performance.now() - heardAt > STABLE_AFTER) failures = 0
    heardAt = Infinity
    if (ws) ws.onopen = ws.onmessage = ws.onclose = null
    ws?.close(code)
    ws = undefined
  }

  function retry() {
    hangUp(KEEP_MY_PLACE)
    waiting = true
    // A hidden tab's timer could outlast the grace, so its first try does not wait for one.
    if (!failures && globalThis.document?.hidden) connect()
    else schedule(connect, backoff(failures))
    failures++
    if (status.get() !== 'connecting') status.set('reconnecting')
  }

  /** @param {PresenceError} [error] */
  function stop(error) {
    hangUp(LEAVE)
    unlisten()
    if (error) {
      // Otherwise a refused origin shows only as an empty page.
      console.warn(`presenced: ${error.message}`)
      owner.fail?.(error)
    }
    status.set('closed')
  }

  const page = globalThis.window
  const unlisten = all(
    listen(page, 'online visibilitychange', () => waiting && !document.hidden && connect()),
    // An open socket would keep the page out of the back/forward cache, or linger in it as a ghost.
    listen(page, 'pagehide', () => {
      hangUp(LEAVE)
      owner.left?.()
      status.set('reconnecting')
    }),
    listen(page, 'pageshow', ({ persisted }) => persisted && connect()),
  )
  // The owner finishes setting up first, and may change its mind.
  queueMicrotask(() => generation || connect())

  return { status, send, greet, close: () => stop(), congested: () => Boolean(ws?.bufferedAmount) }
}

/** @typedef {ReturnType<typeof openSocket>} Socket */
