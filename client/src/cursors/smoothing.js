// Where to draw a cursor between the positions that arrive. Pure functions of time.

/** @import { Member } from '../core/members.js' */
/** @import { Point, Smoothing } from '../types.js' */

/** @typedef {{ now: number, elapsed: number, tick: number }} Frame */
/** @typedef {(drawn: Point, positions: Member['positions'], frame: Frame) => Point & { moving: boolean }} Smoother */

/** Easing covers 63% of the way in this time. */
const EASE_TIME = 80
/** Just enough easing to hide a prediction's corrections. */
const CORRECTION_TIME = 25
/** A longer frame counts as this long, so that a cursor does not jump after the page has stalled. */
export const LONGEST_STEP = 50
/** Near enough to stop, in document units. */
const ARRIVED = 0.05

/** @type {(from: Point, to: Point, fraction: number) => Point} */
const interpolate = (from, to, fraction) => ({ x: from.x + (to.x - from.x) * fraction, y: from.y + (to.y - from.y) * fraction })

/**
 * The fraction of the remaining way to cover in a frame. Two short frames cover as much as one long one.
 * @param {number} elapsed
 */
export const easedFraction = (elapsed, time = EASE_TIME) => 1 - Math.exp(-Math.min(elapsed, LONGEST_STEP) / time)

/** @type {(from: Point, to: Point, fraction: number) => ReturnType<Smoother>} */
function approach(from, to, fraction) {
  const moving = Math.hypot(to.x - from.x, to.y - from.y) > ARRIVED
  return moving ? { ...interpolate(from, to, fraction), moving } : { x: to.x, y: to.y, moving }
}

/** @type {Record<Smoothing, Smoother>} */
export const smoothers = {
  // At a slow tick the easing takes longer, or cursors would stop between positions.
  ease: (drawn, positions, { elapsed, tick }) =>
    approach(drawn, positions[positions.length - 1], easedFraction(elapsed, Math.max(EASE_TIME, 0.8 * tick))),

  playback(_, positions, { now, tick }) {
    const time = now - 1.5 * tick
    const next = positions.findIndex(({ at }) => at > time)
    const to = positions.at(next) ?? positions[0]
    if (next < 1) return { x: to.x, y: to.y, moving: next === 0 }
    // After a pause, the move is taken to have begun shortly before it arrived, and not when the pause began.
    const start = Math.max(positions[next - 1].at, to.at - 1.5 * tick)
    return { ...interpolate(positions[next - 1], to, (time - start) / (to.at - start)), moving: true }
  },

  predict(drawn, positions, { now, elapsed, tick }) {
    const last = positions[positions.length - 1]
    const before = positions.at(-2) ?? last
    const age = Math.max(0, now - last.at)
    // When the next position is overdue the pointer has stopped, so the cursor returns to the last real one.
    const predicting = age < 1.5 * tick
    const ahead = predicting ? Math.min(age, tick) / Math.max(last.at - before.at, tick) : 0
    const step = approach(drawn, interpolate(before, last, 1 + ahead), easedFraction(elapsed, CORRECTION_TIME))
    return { ...step, moving: step.moving || predicting }
  },
}
