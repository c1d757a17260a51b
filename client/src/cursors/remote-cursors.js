// Other people's cursors. They are kept out of every store, so that motion makes no framework render.

import { callListener, createSignal } from '../util/store.js'
import { animate, prefersReducedMotion } from './animation.js'
import { LONGEST_STEP, smoothers } from './smoothing.js'
/** @import { Member, Members } from '../core/members.js' */
/** @import { Cursor, Room } from '../types.js' */
/** @import { Animation } from './animation.js' */

const FADE_TIME = 200

/** @param {Member} member */
const movedAt = ({ positions }) => positions[positions.length - 1].at

/** @param {Members} members */
export function createRemoteCursors(members) {
  const changed = createSignal()
  /** @type {Map<string, Pick<Member, 'peer' | 'positions'>>} One cursor a person: the one that moved last. */
  let targets = new Map()
  let visible = true

  /** Starts the animation only if a cursor differs, so that my own motion and other messages cost no frame. */
  function update() {
    const previous = targets
    const pointing = members.otherUsers().filter(({ positions }) => visible && positions.length)
    pointing.sort((a, b) => movedAt(a) - movedAt(b))
    targets = new Map(pointing.map(({ peer, positions }) => [peer.userId, { peer, positions }]))
    const same = [...targets].every(([id, { peer, positions }]) => {
      const old = previous.get(id)
      return old?.peer === peer && old.positions === positions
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
      const reducedMotion = prefersReducedMotion()
      let busy = false
      for (const [id, cursor] of drawn) {
        if (targets.has(id)) continue
        const opacity = reducedMotion ? 0 : cursor.opacity - Math.min(elapsed, LONGEST_STEP) / FADE_TIME
        if (opacity > 0) drawn.set(id, { ...cursor, opacity })
        else drawn.delete(id)
        busy ||= opacity > 0
      }
      for (const [id, { peer, positions }] of targets) {
        const from = drawn.get(id)
        const snap = reducedMotion || from?.peer.id !== peer.id || from.opacity < 1
        const { x, y, moving } = snap
          ? { ...positions[positions.length - 1], moving: false }
          : smooth(from, positions, { now, elapsed, tick: members.tick })
        drawn.set(id, { x, y, peer, opacity: 1 })
        busy ||= moving
      }
      callListener(draw, [...drawn.values()])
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
