// My entry, and when to send it: the first change at once, then the latest values once a tick.
// Nothing is queued. Each message is the difference between what I want and what the server has.

/** @import { Socket } from './socket.js' */

/** @type {Record<string, string[]>} A message with one field that its role may not set is refused whole. */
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
  /** @type {Set<string>} Fields that shared a message, and so may have been refused for another's fault. */
  const bundled = new Set()
  let timer = 0

  /** @param {string} field */
  const allowed = (field) => !FORBIDDEN[room.self()?.role ?? '']?.includes(field)
  const unsent = () =>
    Object.keys(wanted).filter((field) => allowed(field) && wanted[field] !== (sent[field] ?? 'null'))

  /** @param {string[]} fields */
  const take = (fields) => Object.fromEntries(fields.map((field) => [field, JSON.parse((sent[field] = wanted[field]))]))

  /** @param {boolean} [urgent] */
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
    whole() {
      sent = {}
      bundled.clear()
      return take(unsent())
    },

    /** The server clears what a new role may not set, and a wider role lets more through. */
    roleChanged() {
      for (const field in sent) if (!allowed(field)) delete sent[field]
      flush()
    },

    /** After a refusal each field goes again alone, so that only the bad one is lost. */
    refused() {
      for (const field of bundled) if (allowed(field)) socket.send({ t: 'p', ...take([field]) })
      bundled.clear()
    },
  }
}
