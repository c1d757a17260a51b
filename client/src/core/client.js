import { openRoom } from './room.js'
import { createUserStatus } from './user-status.js'
import { createWatches } from './watch.js'
/** @import { Client, ClientOptions, Room } from '../types.js' */

const IDLE_AFTER = 3 * 60_000

/**
 * One person's connection to a presenced server. It opens nothing until a room is joined or watched.
 * @param {ClientOptions} options
 * @returns {Client}
 */
export function createClient({ url, getToken, guest, idleAfter = IDLE_AFTER }) {
  if (typeof url !== 'string') throw new TypeError("createClient needs the server's url")
  guest ??= crypto.getRandomValues(new Uint32Array(4)).join('-')
  const server = {
    getToken,
    guest,
    // Resolved late, since a relative address means nothing while a page is rendered on a server.
    get url() {
      const { protocol, host, pathname } = new URL(url, globalThis.document?.baseURI ?? globalThis.location?.href)
      return `${protocol.replace('http', 'ws')}//${host}${pathname.replace(/\/$/, '')}`
    },
  }
  const userStatus = createUserStatus(idleAfter)
  const { watch, close: closeWatches } = createWatches(server)
  /** @type {Map<string, { room: Room, handles: Set<Room> }>} */
  const joined = new Map()

  return {
    // The server names rooms by strings, so a number from untyped code would match none of its answers.
    watch: (room, filter) => watch(String(room), filter),

    join(name, initial = {}) {
      const id = String(name)
      let shared = joined.get(id)
      if (!shared || shared.room.status.get() === 'closed') {
        shared = { room: openRoom(id, { server, userStatus, watch }), handles: new Set() }
        joined.set(id, shared)
      }
      const { room, handles } = shared
      room.updatePresence(initial)

      /** @type {Room} */
      const handle = {
        ...room,
        leave() {
          handles.delete(handle)
          // A framework that remounts a component joins again at once. Waiting for that keeps the socket open.
          queueMicrotask(() => {
            if (handles.size) return
            if (joined.get(id) === shared) joined.delete(id)
            room.leave()
          })
        },
      }
      handles.add(handle)
      return handle
    },

    close() {
      for (const { room } of joined.values()) room.leave()
      joined.clear()
      closeWatches()
    },
  }
}
