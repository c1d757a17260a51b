// One animation loop for the whole page. It stops while nothing moves.

/** @typedef {(now: number, elapsed: number) => boolean} Animation Draws a frame, and says whether it needs another. */

/** @type {Set<Animation>} */
const running = new Set()
let scheduled = false

/** @param {Animation} animation */
export function animate(animation) {
  running.add(animation)
  if (!scheduled) requestFrame(performance.now())
}

/** @param {number} previous */
function requestFrame(previous) {
  scheduled = true
  requestAnimationFrame((now) => {
    for (const animation of running) if (!animation(now, Math.max(0, now - previous))) running.delete(animation)
    scheduled = false
    if (running.size) requestFrame(now)
  })
}

/** @type {MediaQueryList | undefined} */
let motionQuery

export function prefersReducedMotion() {
  motionQuery ??= matchMedia('(prefers-reduced-motion: reduce)')
  return motionQuery.matches
}
