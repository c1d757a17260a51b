// Who is in rooms that I have not joined. Rows with equal filters share a socket.

import { createStore } from '../util/store.js'
import { NOBODY_YET } from './people.js'
import { openSocket } from './socket.js'
/** @import { Server, Socket } from './socket.js' */
/** @import { Client, Filter, PresenceError, Viewers } from '../types.js' */

/** @typedef {ReturnType<typeof createStore<Viewers>>} Row */

const ROOMS_PER_SOCKET = 500
/** Rows that a list renders within this time cost one token and one message. */
const GATHER = 20

/** @param {Server} server */
export function createWatches(server) {
  /** @type {Set<ReturnType<typeof openGroup>>} */
  const groups = new Set()

  /** @type {Client['watch']} */
  function watch(room, { viewing, activity, status, limit } = {}) {
    const filter = { viewing, activity, status: status && [...status].sort(), limit }
    const key = JSON.stringify(filter)
    /** @type {Row} */
    const store = createStore(NOBODY_YET, () => {
      const alike = [...groups].filter((group) => group.key === key)
      const group =
        alike.find(({ rows }) => rows.has(room)) ??
        alike.find(({ rows }) => rows.size < ROOMS_PER_SOCKET) ??
        openGroup(server, key, filter, () => groups.delete(group))
      groups.add(group)
      return group.row(room).subscribe(store.set)
    })
    return store
  }

  return { watch, close: () => groups.forEach((group) => group.close()) }
}

/**
 * @param {Server} server
 * @param {string} key
 * @param {Filter} filter
 * @param {() => void} forget
 */
function openGroup(server, key, filter, forget) {
  /** @type {Map<string, Row>} */
  const rows = new Map()
  /** @type {Set<string>} The rows that have a subscriber. */
  const wanted = new Set()
  /** @type {Socket | undefined} */
  let socket
  let timer = 0

  const rooms = () => [...rows.keys()]

  /** @type {(room: string, error?: PresenceError) => void} */
  const forbid = (room, error) => rows.get(room)?.set({ ...NOBODY_YET, state: 'forbidden', error })

  /** @type {(from: Viewers['state'], to: Viewers['state']) => void} */
  function mark(from, to) {
    for (const row of rows.values()) if (row.get().state === from) row.set({ ...row.get(), state: to })
  }

  function open() {
    let degraded = false
    /** @type {PresenceError | undefined} */
    let lastError
    const opened = openSocket(server, '/v1/watch', {
      need: () => ({ rooms: rooms(), intent: 'watch' }),
      hello: () => ({ t: 'watch', rooms: rooms(), ...filter }),
      fail: (error) => (lastError = error),
      receive(events) {
        for (const { t, room, count, more, viewers, on, code, message } of events) {
          if (t === 'viewers') rows.get(room)?.set({ count, more, viewers, state: degraded ? 'stale' : 'live' })
          if (t === 'error') forbid(room, { code, message })
          if (t !== 'degraded') continue
          degraded = on
          if (on) mark('live', 'stale')
          else mark('stale', 'live')
        }
      },
    })
    opened.status.subscribe((status) => {
      if (status === 'reconnecting') {
        degraded = false
        mark('live', 'stale')
      }
      if (status === 'closed' && socket === opened) {
        socket = undefined
        for (const room of rooms()) forbid(room, lastError)
      }
    })
    return opened
  }

  function sync() {
    timer = 0
    for (const room of rooms()) if (!wanted.has(room)) rows.delete(room)
    if (!rows.size) close()
    else if (socket) socket.greet()
    // After a refusal only a new row is a reason to ask again.
    else if ([...rows.values()].some((row) => row.get().state === 'loading')) socket = open()
  }

  function syncSoon() {
    timer ||= setTimeout(sync, GATHER)
  }

  function close() {
    const closing = socket
    socket = undefined
    clearTimeout(timer)
    closing?.close()
    mark('live', 'stale')
    rows.clear()
    forget()
  }

  /** @param {string} room */
  function row(room) {
    const store =
      rows.get(room) ??
      createStore(NOBODY_YET, () => {
        wanted.add(room)
        syncSoon()
        return () => {
          wanted.delete(room)
          syncSoon()
        }
      })
    rows.set(room, store)
    return store
  }

  return { key, rows, row, close }
}
