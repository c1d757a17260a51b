// Carries Yjs awareness in the room's `selection`. It imports nothing of Yjs, so a page needs no import map.

import { equal } from './util/equal.js'
import { combine, listen } from './util/listen.js'
/** @import { Awareness } from 'y-protocols/awareness' */
/** @import { Off, Peer, Room } from './types.js' */

/** @param {any} value */
const isCaret = (value) => Boolean(value?.anchor && value.head)

/** @param {Element} [editor] */
function hasFocus(editor) {
  let focused = document.activeElement
  while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement
  return document.hasFocus() && Boolean(editor ? editor.matches(':focus-within') : focused?.matches(':read-write'))
}

/**
 * Feeds a y-protocols `Awareness` from a room, and the room from it.
 * @param {Room} room
 * @param {Awareness} awareness
 * @param {{ editor?: Element }} [options] The caret is shared while `editor` has focus; by default, while any
 *   editable element has.
 * @returns {Off}
 */
export function bindAwareness(room, awareness, { editor } = {}) {
  /** @type {Map<number, Peer>} The Yjs clients that came from the room, and whose they are. */
  let owners = new Map()

  function send() {
    const local = awareness.getLocalState()
    const focused = !globalThis.document || hasFocus(editor)
    const shared = Object.entries(local ?? {}).filter(([key, value]) => key !== 'user' && (focused || !isCaret(value)))
    room.updatePresence({ selection: local && { yjs: awareness.clientID, state: Object.fromEntries(shared) } })
  }

  /** @param {Peer[]} peers */
  function receive(peers) {
    const previous = owners
    owners = new Map()
    /** @type {Record<'added' | 'updated' | 'removed', number[]>} */
    const change = { added: [], updated: [], removed: [] }

    for (const peer of peers) {
      const { yjs: id, state } = /** @type {any} */ (peer.selection ?? {})
      const owner = owners.get(id) ?? previous.get(id) ?? peer
      if (!Number.isInteger(id) || id === awareness.clientID || owner.userId !== peer.userId) continue
      owners.set(id, peer)

      const old = awareness.states.get(id)
      const next = { ...state, user: { name: peer.name, color: peer.color, colorLight: `${peer.color}33` } }
      if (equal(old, next)) continue
      awareness.states.set(id, next)
      // The room reports who has left, so `lastUpdated` is set such that Yjs never times a peer out.
      awareness.meta.set(id, { clock: (awareness.meta.get(id)?.clock ?? 0) + 1, lastUpdated: Infinity })
      change[old ? 'updated' : 'added'].push(id)
    }
    for (const id of previous.keys()) if (!owners.has(id) && awareness.states.delete(id)) change.removed.push(id)

    if (Object.values(change).some((ids) => ids.length)) {
      awareness.emit('change', [change, room])
      awareness.emit('update', [change, room])
    }
    for (const id of change.removed) awareness.meta.delete(id)
  }

  awareness.on('change', send)
  send()
  return combine(
    listen(globalThis.window, 'focus blur', () => queueMicrotask(send)),
    room.others.subscribe(receive),
    () => {
      awareness.off('change', send)
      receive([])
      room.updatePresence({ selection: null })
    },
  )
}
