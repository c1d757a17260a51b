// Who is in rooms that I have not joined. Watches with equal filters share a socket.

import { createStore } from '../util/store.js'
import { LOADING } from './people.js'
import { openSocket } from './socket.js'
/** @import { Server, Socket } from './socket.js' */
/** @import { Client, Filter, PresenceError, Viewers } from '../types.js' */

/** @typedef {ReturnType<typeof createStore<Viewers>>} ViewersStore */

const ROOMS_PER_SOCKET = 500
/** Watches that start within this time, as when a list renders, share one token and one message. */
const BATCH_DELAY = 20

/** @param {Server} server */
export function createWatches(server) {
  /** @type {Set<ReturnType<typeof openGroup>>} */
  const groups = new Set()

  /** @type {Client['watch']} */
  function watch(room, { viewing, activity, status, limit } = {}) {
    // Only these fields are copied, because the server refuses one that it does not know.
    const filter = { viewing, activity, status: status && [...status].sort(), limit }
    const key = JSON.stringify(filter)
    /** @type {ViewersStore} */
    const store = createStore(LOADING, () => {
      const sameFilter = [...groups].filter((group) => group.key === key)
      const group =
        sameFilter.find(({ stores }) => stores.has(room)) ??
        sameFilter.find(({ stores }) => stores.size < ROOMS_PER_SOCKET) ??
        openGroup(server, key, filter, () => groups.delete(group))
      groups.add(group)
      return group.storeFor(room).subscribe(store.set)
    })
    return store
  }

  return { watch, close: () => groups.forEach((group) => group.close()) }
}

/**
 * The rooms that share one filter and one socket.
 * @param {Server} server
 * @param {string} key
 * @param {Filter} filter
 * @param {() => void} onClose
 */
function openGroup(server, key, filter, onClose) {
  /** @type {Map<string, ViewersStore>} */
  const stores = new Map()
  /** @type {Set<string>} The rooms whose store has a subscriber. */
  const subscribed = new Set()
  /** @type {Socket | undefined} */
  let socket
  let timer = 0

  const rooms = () => [...stores.keys()]

  /** @type {(room: string, error?: PresenceError) => void} */
  const refuse = (room, error) => stores.get(room)?.set({ ...LOADING, state: 'forbidden', error })

  /** @type {(from: Viewers['state'], to: Viewers['state']) => void} */
  function changeState(from, to) {
    for (const store of stores.values()) if (store.get().state === from) store.set({ ...store.get(), state: to })
  }

  function open() {
    let degraded = false
    /** @type {PresenceError | undefined} */
    let lastError
    const opened = openSocket(server, '/v1/watch', {
      tokenRequest: () => ({ rooms: rooms(), intent: 'watch' }),
      firstMessage: () => ({ t: 'watch', rooms: rooms(), ...filter }),
      onError: (error) => (lastError = error),
      onEvents(events) {
        for (const { t, room, count, more, viewers, on, code, message } of events) {
          if (t === 'viewers') stores.get(room)?.set({ count, more, viewers, state: degraded ? 'stale' : 'live' })
          if (t === 'error') refuse(room, { code, message })
          if (t !== 'degraded') continue
          degraded = on
          if (on) changeState('live', 'stale')
          else changeState('stale', 'live')
        }
        // Otherwise a badge that is over the server's limit looks like an empty room.
        const overLimit = events.find(({ code }) => code === 'too_large')
        if (overLimit) console.warn(`presenced: ${overLimit.message}`)
      },
    })
    opened.status.subscribe((status) => {
      if (status === 'reconnecting') {
        degraded = false
        changeState('live', 'stale')
      }
      if (status === 'closed' && socket === opened) {
        socket = undefined
        for (const room of rooms()) refuse(room, lastError)
      }
    })
    return opened
  }

  /** Tells the server which rooms have subscribers now. */
  function sync() {
    timer = 0
    for (const room of rooms()) if (!subscribed.has(room)) stores.delete(room)
    if (!stores.size) close()
    else if (socket) socket.sendFirstMessage()
    // After a refusal only a newly watched room is a reason to ask again.
    else if ([...stores.values()].some((store) => store.get().state === 'loading')) socket = open()
  }

  function syncSoon() {
    timer ||= setTimeout(sync, BATCH_DELAY)
  }

  function close() {
    const closing = socket
    socket = undefined
    clearTimeout(timer)
    closing?.close()
    changeState('live', 'stale')
    stores.clear()
    onClose()
  }

  /** @param {string} room */
  function storeFor(room) {
    const store =
      stores.get(room) ??
      createStore(LOADING, () => {
        subscribed.add(room)
        syncSoon()
        return () => {
          subscribed.delete(room)
          syncSoon()
        }
      })
    stores.set(room, store)
    return store
  }

  return { key, stores, storeFor, close }
}
