// A WebSocket that reconnects, as a state machine:
//
//   starting ──► authorizing ──► opening ──► open
//                  ▲     │          │          │
//                  │     ▼          │          │   on a failure, a close or a timeout
//                  waiting ◄────────┴──────────┘
//
// Any state becomes `suspended` when the browser leaves the page, and that becomes `authorizing` if Back restores it.
// Any state becomes `closed`, which is final, on `close()` or on a refusal that trying again cannot cure.

import { combine, listen } from '../util/listen.js'
import { createStore } from '../util/store.js'
import { createCredentials } from './credentials.js'
/** @import { ClientOptions, ConnectionStatus, PresenceError, TokenRequest } from '../types.js' */

/** Six tries fit in the 8 s for which the server keeps a dropped connection's entry. */
const FIRST_RETRY = 200
const LONGEST_RETRY = 10_000
/** The time allowed for fetching a token, the upgrade and the server's first frame, together. */
const HANDSHAKE_TIMEOUT = 10_000
/** After a connection that lasted this long, the backoff starts over. */
const STABLE_AFTER = 5000

const CLOSE_LEAVING = 1000
const CLOSE_RESUMING = 4000
const CLOSE_BAD_TOKEN = 4401
/** @type {Record<number, string>} The close codes that trying again cannot cure, and the error that each becomes. */
const FATAL_CLOSES = { 1009: 'too_large', 4400: 'invalid', 4403: 'forbidden', 4409: 'replaced' }

/** @param {number} failures */
const backoff = (failures) => Math.min(LONGEST_RETRY, FIRST_RETRY * 2 ** failures) * (0.5 + Math.random() / 2)

/** @typedef {Pick<ClientOptions, 'url' | 'getToken' | 'guest'>} Server */

/**
 * Each transition makes a new object, so code that has waited can tell by comparing whether its state has ended.
 * @typedef {object} State
 * @property {'starting' | 'authorizing' | 'opening' | 'open' | 'waiting' | 'suspended' | 'closed'} name
 * @property {WebSocket} [ws] While `opening` or `open`.
 * @property {number} [firstFrameAt] While `open`, once the server has answered.
 * @property {number} [heartbeat] While `open`, once the server has named its interval.
 * @property {number} [tokenTimer] While `open`, and waiting to call `getToken` again.
 */

/**
 * @param {Server} server
 * @param {string} path
 * @param {object} owner
 * @param {() => TokenRequest} owner.tokenRequest What the token must cover.
 * @param {() => object} owner.firstMessage The `join` or `watch`, without credentials.
 * @param {(events: any[]) => void} owner.onEvents
 * @param {(error: PresenceError) => void} owner.onError
 * @param {() => void} [owner.onSuspend] The browser has left the page, and the server has removed my entry.
 */
export function openSocket(server, path, owner) {
  const { url, getToken } = server
  const status = createStore(/** @type {ConnectionStatus} */ ('connecting'))
  const credentials = createCredentials(server, owner.tokenRequest)
  /** @type {State} */
  let state = { name: 'starting' }
  let failures = 0
  /** Ends a state that lasts too long: the handshake's timeout, the server's silence or the backoff. */
  let timer = 0

  // Transitions

  function authorize() {
    state = { name: 'authorizing' }
    setTimer(retry, HANDSHAKE_TIMEOUT)
    if (credentials.current()) connect()
    else fetchToken(connect)
  }

  function connect() {
    const ws = new WebSocket(url + path)
    state = { name: 'opening', ws }
    ws.onopen = () => {
      state = { name: 'open', ws }
      sendFirstMessage()
    }
    ws.onmessage = ({ data }) => handleFrame(JSON.parse(data))
    ws.onclose = handleClose
  }

  function retry() {
    if (state.name === 'closed') return
    disconnect(CLOSE_RESUMING, 'waiting')
    setTimer(authorize, backoff(failures))
    failures++
    if (status.get() !== 'connecting') status.set('reconnecting')
    // A hidden tab's timer may fire after the server has dropped my entry, so its first try does not wait.
    if (failures === 1 && globalThis.document?.hidden) skipBackoff()
  }

  function skipBackoff() {
    if (state.name === 'waiting') authorize()
  }

  /** An open socket would keep the page out of the back/forward cache, or keep me in the room while it is there. */
  function suspend() {
    disconnect(CLOSE_LEAVING, 'suspended')
    owner.onSuspend?.()
    status.set('reconnecting')
  }

  /** @param {PresenceError} [error] */
  function close(error) {
    disconnect(CLOSE_LEAVING, 'closed')
    stopListening()
    if (error) {
      // Otherwise a refused origin shows only as an empty page.
      console.warn(`presenced: ${error.message}`)
      owner.onError(error)
    }
    status.set('closed')
  }

  /**
   * Releases all that the current state holds, and enters one that has no connection.
   * @param {number} code
   * @param {'waiting' | 'suspended' | 'closed'} name
   */
  function disconnect(code, name) {
    const { ws, firstFrameAt = Infinity, tokenTimer } = state
    state = { name }
    clearTimeout(timer)
    clearTimeout(tokenTimer)
    if (performance.now() - firstFrameAt > STABLE_AFTER) failures = 0
    if (!ws) return
    ws.onopen = null
    ws.onmessage = null
    ws.onclose = null
    ws.close(code)
  }

  // What the server does

  /** @param {any[]} events */
  function handleFrame(events) {
    const open = state
    open.firstFrameAt ??= performance.now()
    let degraded = status.get() === 'degraded'
    for (const event of events) {
      if (event.heartbeat) open.heartbeat = event.heartbeat
      // Answered here and not from a timer, which a hidden tab may run only once a minute.
      if (event.t === 'ping') send({ t: 'pong' })
      if (event.t === 'expiring') fetchToken((token) => send({ t: 'auth', token }))
      if (event.t === 'degraded') degraded = event.on
    }
    setTimer(retry, open.heartbeat ? 2 * open.heartbeat : HANDSHAKE_TIMEOUT)
    owner.onEvents(events)
    if (state === open) status.set(degraded ? 'degraded' : 'connected')
  }

  /** @param {CloseEvent} event */
  function handleClose({ code, reason }) {
    const fatal = code === CLOSE_BAD_TOKEN && !getToken ? 'unauthorized' : FATAL_CLOSES[code]
    if (fatal) return close({ code: fatal, message: reason || `closed with ${code}` })
    if (code === CLOSE_BAD_TOKEN) {
      credentials.discard()
      owner.onError({ code: 'token', message: reason || 'the token was refused' })
    }
    retry()
  }

  // What a state does

  /** @type {(run: () => void, delay: number) => void} */
  function setTimer(run, delay) {
    clearTimeout(timer)
    timer = setTimeout(run, delay)
  }

  /**
   * Says whether there was a connection to send on.
   * @param {object} message
   */
  function send(message) {
    if (state.ws?.readyState !== 1) return false
    state.ws.send(JSON.stringify(message))
    return true
  }

  /** A watch calls this again when its rooms change, since a new `watch` replaces the old one. */
  function sendFirstMessage() {
    if (state.name !== 'open') return
    const identity = credentials.current()
    if (identity) send({ ...owner.firstMessage(), ...identity })
    else fetchToken(sendFirstMessage)
  }

  /**
   * Asks the application for a token until it gives one. An answer that comes after the state has ended is ignored.
   * @param {(token: string) => void} onToken
   */
  async function fetchToken(onToken, tries = 0) {
    const asking = state
    const request = owner.tokenRequest()
    let token
    try {
      token = await getToken?.(request)
    } catch (error) {
      if (state === asking) owner.onError({ code: 'token', message: `getToken failed: ${error}` })
      // The application's error listener may have closed the socket, too.
      if (state !== asking) return
      if (state.name === 'authorizing') return retry()
      clearTimeout(state.tokenTimer)
      state.tokenTimer = setTimeout(() => fetchToken(onToken, tries + 1), backoff(tries))
      return
    }
    if (state !== asking) return
    if (!token) return close({ code: 'unauthorized', message: 'getToken gave no token' })
    credentials.save(token, request)
    onToken(token)
  }

  const page = globalThis.window
  const stopListening = combine(
    listen(page, 'online visibilitychange', () => document.hidden || skipBackoff()),
    listen(page, 'pagehide', suspend),
    listen(page, 'pageshow', ({ persisted }) => persisted && authorize()),
  )
  // Waits until the owner has finished setting up, during which it may already close the socket.
  queueMicrotask(() => state.name === 'starting' && authorize())

  return { status, send, sendFirstMessage, close: () => close(), congested: () => Boolean(state.ws?.bufferedAmount) }
}

/** @typedef {ReturnType<typeof openSocket>} Socket */
