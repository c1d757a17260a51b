// Cursors live here, outside every store: one animation loop for the whole page, which stops at rest.

import { createSignal, notify } from '../util/store.js'
import { animate, prefersStillness } from './animation.js'
import { LONGEST_STEP, smoothers } from './smoothing.js'
/** @import { Member, Members } from '../core/members.js' */
/** @import { Cursor, Room } from '../types.js' */
/** @import { Animation } from './animation.js' */

const FADE = 200

/** @param {Members} members */
export function createCursors(members) {
  const changed = createSignal()
  /** @type {Map<string, Pick<Member, 'peer' | 'trail'>>} One cursor a person: the one that moved last. */
  let targets = new Map()
  let visible = true

  /** Wakes the loop if any cursor differs, so that my own motion and other traffic cost no frame. */
  function update() {
    const previous = targets
    const pointing = members.strangers().filter(({ trail }) => visible && trail.length)
    pointing.sort((a, b) => a.trail[a.trail.length - 1].at - b.trail[b.trail.length - 1].at)
    targets = new Map(pointing.map(({ peer, trail }) => [peer.userId, { peer, trail }]))
    const same = [...targets].every(([id, { peer, trail }]) => {
      const old = previous.get(id)
      return old?.peer === peer && old.trail === trail
    })
    if (!same || targets.size !== previous.size) changed.emit(null)
  }

  /** @type {Room['onCursors']} */
  function onCursors(draw, { smoothing = 'ease' } = {}) {
    const smooth = smoothers[smoothing]
    if (!smooth) throw new TypeError(`smoothing must be ease, playback or predict, not "${smoothing}"`)
    /** @type {Map<string, Cursor>} */
    const drawn = new Map()
    let stopped = false

    /** @type {Animation} */
    function frame(now, elapsed) {
      if (stopped) return false
      const still = prefersStillness()
      let busy = false
      for (const [id, cursor] of drawn) {
        if (targets.has(id)) continue
        const opacity = still ? 0 : cursor.opacity - Math.min(elapsed, LONGEST_STEP) / FADE
        if (opacity > 0) drawn.set(id, { ...cursor, opacity })
        else drawn.delete(id)
        busy ||= opacity > 0
      }
      for (const [id, { peer, trail }] of targets) {
        const from = drawn.get(id)
        const snap = still || from?.peer.id !== peer.id || from.opacity < 1
        const { x, y, moving } = snap
          ? { ...trail[trail.length - 1], moving: false }
          : smooth(from, trail, { now, elapsed, tick: members.tick })
        drawn.set(id, { x, y, peer, opacity: 1 })
        busy ||= moving
      }
      notify(draw, [...drawn.values()])
      return busy
    }

    if (targets.size) animate(frame)
    const off = changed.on(() => animate(frame))
    return () => {
      stopped = true
      off()
    }
  }

  return {
    update,
    onCursors,
    /** @param {boolean} on */
    showCursors(on) {
      visible = on
      update()
    },
  }
}
