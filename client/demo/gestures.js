// Dragging, pinching, the wheel and the keyboard, as calls of `move({ dx, dy, scale, about })`.

const KEYS = {
  ArrowLeft: { dx: 80 },
  ArrowRight: { dx: -80 },
  ArrowUp: { dy: 80 },
  ArrowDown: { dy: -80 },
  '+': { scale: 1.25 },
  '=': { scale: 1.25 },
  '-': { scale: 0.8 },
}
/** A press that moves fewer pixels than this is a click. */
const DRAG_THRESHOLD = 4

export function onPanAndZoom(canvas, move) {
  const pressed = new Map()

  function locate({ clientX, clientY }) {
    const { left, top } = canvas.getBoundingClientRect()
    return { x: clientX - left, y: clientY - top }
  }

  function centreAndSpread() {
    const [a, b = a] = pressed.values()
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) || 1 }
  }

  let dragged = false
  canvas.onpointerdown = (event) => {
    dragged = false
    if (event.button !== 2) pressed.set(event.pointerId, locate(event))
  }
  for (const type of ['pointerup', 'pointercancel', 'pointerleave']) {
    canvas.addEventListener(type, ({ pointerId }) => pressed.delete(pointerId))
  }
  canvas.onpointermove = (event) => {
    const [from, to] = [pressed.get(event.pointerId), locate(event)]
    if (!from || (!dragged && Math.hypot(to.x - from.x, to.y - from.y) < DRAG_THRESHOLD)) return
    dragged = true
    canvas.setPointerCapture(event.pointerId)
    const before = centreAndSpread()
    pressed.set(event.pointerId, to)
    const about = centreAndSpread()
    move({ dx: about.x - before.x, dy: about.y - before.y, scale: about.spread / before.spread, about })
  }
  canvas.addEventListener('click', (event) => dragged && event.detail && event.stopImmediatePropagation())

  canvas.onwheel = (event) => {
    event.preventDefault()
    // A trackpad's pinch arrives as the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) move({ scale: 2 ** (-event.deltaY / 200), about: locate(event) })
    else move({ dx: -event.deltaX, dy: -event.deltaY })
  }

  canvas.onkeydown = (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return
    event.preventDefault()
    move(KEYS[event.key])
  }
}
