// My entry, and when to send it: the first change at once, then the latest values once a tick.
// Nothing is queued. Each message is the difference between what I want and what the server has.

/** @import { Socket } from './socket.js' */

/** @type {Record<string, string[]>} What each role may not set. One such field gets a whole message refused. */
const FORBIDDEN = { viewer: ['c', 'selection', 'activity', 'data', 'spotlight'], editor: ['spotlight'] }

/**
 * @param {Socket} socket
 * @param {{ tick: number, self(): { role: string } | null }} room
 */
export function createOutbox(socket, room) {
  /** @type {Record<string, string>} As JSON, so that changing an object in place is a change too. */
  const wanted = {}
  /** @type {Record<string, string>} */
  let sent = {}
  /** @type {Set<string>} Fields sent together with others. The server refuses all of them if one is bad. */
  const bundled = new Set()
  let timer = 0

  /** @param {string} field */
  const allowed = (field) => !FORBIDDEN[room.self()?.role ?? '']?.includes(field)
  const unsent = () =>
    Object.keys(wanted).filter((field) => allowed(field) && wanted[field] !== (sent[field] ?? 'null'))

  /**
   * Marks fields as sent, and returns their values for a message.
   * @param {string[]} fields
   */
  function take(fields) {
    for (const field of fields) sent[field] = wanted[field]
    return Object.fromEntries(fields.map((field) => [field, JSON.parse(wanted[field])]))
  }

  /** @param {boolean} [urgent] Sends without waiting for the tick, or for a congested socket. */
  function flush(urgent) {
    if (timer && !urgent) return
    const fields = unsent()
    if (!fields.length || !['connected', 'degraded'].includes(socket.status.get())) return
    if (urgent || !socket.congested()) {
      socket.send({ t: 'p', ...take(fields) })
      if (fields.length > 1) for (const field of fields) bundled.add(field)
    }
    clearTimeout(timer)
    timer = setTimeout(() => {
      timer = 0
      flush()
    }, room.tick)
  }

  return {
    flush,

    /** @param {Record<string, unknown>} patch */
    set(patch) {
      for (const [field, value] of Object.entries(patch)) {
        if (value !== undefined) wanted[field] = JSON.stringify(value)
      }
      if (!timer) queueMicrotask(flush)
    },

    /** The whole entry, for a `join`. */
    takeAll() {
      sent = {}
      bundled.clear()
      return take(unsent())
    },

    /** The server clears what a new role may not set, and fields held back so far may now be allowed. */
    roleChanged() {
      for (const field in sent) if (!allowed(field)) delete sent[field]
      flush()
    },

    /** After a refusal each field goes again alone, so that only the bad one is lost. */
    resendSeparately() {
      for (const field of bundled) if (allowed(field)) socket.send({ t: 'p', ...take([field]) })
      bundled.clear()
    },
  }
}
