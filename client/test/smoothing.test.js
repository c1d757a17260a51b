import assert from 'node:assert/strict'
import { test } from 'node:test'
import { smoothers } from '../src/cursors/smoothing.js'

const tick = 50
/** Positions that arrive once a tick from time 0. */
const positionsAt = (...xs) => xs.map((x, index) => ({ x, y: 0, at: index * tick }))
const near = (actual, expected) => assert.ok(Math.abs(actual - expected) < 0.01, `${actual} is not ${expected}`)

/** Every frame's result, from the last arrival on. */
function play(mode, positions, { from = 0, elapsed = 10, frames = 100 } = {}) {
  let drawn = { x: from, y: 0 }
  return Array.from({ length: frames }, (_, index) => {
    const now = positions.at(-1).at + (index + 1) * elapsed
    drawn = smoothers[mode](drawn, positions, { now, elapsed, tick })
    return drawn
  })
}

test('easing covers 63% in 80 ms at any frame rate', () => {
  for (const frames of [2, 5, 12, 20])
    near(play('ease', positionsAt(100), { frames, elapsed: 80 / frames }).at(-1).x, 63.21)
})

test('one step of easing is capped after a stall', () => {
  assert.ok(play('ease', positionsAt(100), { frames: 1, elapsed: 5000 })[0].x < 50)
})

test('playback is a tick and a half in the past', () => {
  const at = (now) => smoothers.playback(null, positionsAt(0, 10, 20, 30), { now, tick }).x
  assert.deepEqual([0, 75, 100, 150, 200, 225, 999].map(at), [0, 0, 5, 15, 25, 30, 30])
})

test('playback starts a move after a pause from where the cursor rested', () => {
  const positions = [
    { x: 0, y: 0, at: 0 },
    { x: 90, y: 0, at: 5000 },
  ]
  assert.deepEqual(
    [5000, 5025, 5075].map((now) => smoothers.playback(null, positions, { now, tick }).x),
    [0, 30, 90],
  )
})

test('prediction leads by at most a tick, also after a burst', () => {
  for (const positions of [
    positionsAt(0, 10, 20),
    [
      { x: 10, y: 0, at: 0 },
      { x: 20, y: 0, at: 1 },
    ],
  ]) {
    const furthest = Math.max(...play('predict', positions, { from: 20 }).map(({ x }) => x))
    assert.ok(furthest > 25 && furthest <= 30, `reached ${furthest}`)
  }
})

test('every mode comes to rest exactly on the last position', () => {
  for (const mode in smoothers) assert.deepEqual(play(mode, positionsAt(0, 10, 20)).at(-1), { x: 20, y: 0, moving: false })
})
