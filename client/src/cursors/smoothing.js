// Where to draw a cursor between the positions that arrive. Pure functions of time.

/** @import { Member } from '../core/members.js' */
/** @import { Point, Smoothing } from '../types.js' */

/** @typedef {{ now: number, elapsed: number, tick: number }} Frame */
/** @typedef {(drawn: Point, trail: Member['trail'], frame: Frame) => Point & { moving: boolean }} Smoother */

/** Easing covers 63% of the way in this time. */
const EASE = 80
/** Just enough easing to hide a prediction's corrections. */
const CORRECTION = 25
/** After a stalled frame the cursor glides on and does not jump. */
export const LONGEST_STEP = 50
/** Near enough to stop, in document units. */
const ARRIVED = 0.05

/** @type {(from: Point, to: Point, share: number) => Point} */
const mix = (from, to, share) => ({ x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share })

/**
 * The share of the remaining way to cover in a frame. Two short frames cover as much as one long one.
 * @param {number} elapsed
 */
export const easedShare = (elapsed, time = EASE) => 1 - Math.exp(-Math.min(elapsed, LONGEST_STEP) / time)

/** @type {(from: Point, to: Point, share: number) => ReturnType<Smoother>} */
function approach(from, to, share) {
  const moving = Math.hypot(to.x - from.x, to.y - from.y) > ARRIVED
  return moving ? { ...mix(from, to, share), moving } : { x: to.x, y: to.y, moving }
}

/** @type {Record<Smoothing, Smoother>} */
export const smoothers = {
  // The slowest tick stretches the easing, or cursors would stop between positions.
  ease: (drawn, trail, { elapsed, tick }) =>
    approach(drawn, trail[trail.length - 1], easedShare(elapsed, Math.max(EASE, 0.8 * tick))),

  playback(_, trail, { now, tick }) {
    const time = now - 1.5 * tick
    const next = trail.findIndex(({ at }) => at > time)
    const to = trail.at(next) ?? trail[0]
    if (next < 1) return { x: to.x, y: to.y, moving: next === 0 }
    // A move after a pause did not take the whole pause.
    const start = Math.max(trail[next - 1].at, to.at - 1.5 * tick)
    return { ...mix(trail[next - 1], to, (time - start) / (to.at - start)), moving: true }
  },

  predict(drawn, trail, { now, elapsed, tick }) {
    const last = trail[trail.length - 1]
    const before = trail.at(-2) ?? last
    const age = Math.max(0, now - last.at)
    // When the next position is overdue the pointer has stopped, and the guess is taken back.
    const guessing = age < 1.5 * tick
    const ahead = guessing ? Math.min(age, tick) / Math.max(last.at - before.at, tick) : 0
    const step = approach(drawn, mix(before, last, 1 + ahead), easedShare(elapsed, CORRECTION))
    return { ...step, moving: step.moving || guessing }
  },
}
