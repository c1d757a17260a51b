// From screen pixels to document coordinates, under any scrolling, pan and zoom.

import { all, listen } from './store.js'
/** @import { Camera, Off, Point, Rect, Room } from './types.js' */

/** @type {Camera} */
export const NO_CAMERA = { x: 0, y: 0, zoom: 1 }

/**
 * The part of an element that is on screen, in window pixels, and the camera that looks through it.
 * @param {Element} element
 * @param {Camera} camera
 * @returns {{ box: Rect, view: Camera }}
 */
export function measure(element, { x, y, zoom }) {
  const page = document.documentElement
  const { left, top } = element === page ? { left: 0, top: 0 } : element.getBoundingClientRect()
  const inner = { x: left + element.clientLeft, y: top + element.clientTop }
  const corner = { x: Math.max(0, inner.x), y: Math.max(0, inner.y) }
  return {
    box: {
      ...corner,
      width: Math.max(0, Math.min(inner.x + element.clientWidth, page.clientWidth) - corner.x),
      height: Math.max(0, Math.min(inner.y + element.clientHeight, page.clientHeight) - corner.y),
    },
    view: {
      x: x + (corner.x - inner.x + element.scrollLeft) / zoom,
      y: y + (corner.y - inner.y + element.scrollTop) / zoom,
      zoom,
    },
  }
}

/**
 * The camera that shows all of a rectangle, centred, in a box of the given size.
 * @param {Rect} rect
 * @param {{ width: number, height: number }} size
 * @returns {Camera}
 */
export function fitCamera(rect, { width, height }) {
  const fit = Math.min(width / rect.width, height / rect.height)
  const zoom = fit > 0 && fit < Infinity ? fit : 1
  return { x: rect.x + (rect.width - width / zoom) / 2, y: rect.y + (rect.height - height / zoom) / 2, zoom }
}

/**
 * Shares the pointer's place in an element, and the part of the element that is in view.
 * @param {Room} room
 * @param {Element} element
 * @param {Camera} [camera]
 * @returns {{ setCamera(camera: Camera): void, stop: Off }}
 */
export function trackPointer(room, element, camera = NO_CAMERA) {
  /** @type {Point | null} In window pixels: the document may move under a still pointer. */
  let pointer = null

  function share() {
    const { box, view } = measure(element, camera)
    // Digits beyond a screen pixel would only be bytes.
    const digits = Math.min(12, Math.max(0, Math.ceil(Math.log10(view.zoom))))
    /** @type {(pixels: number, from?: number) => number} */
    const units = (pixels, from = 0) => Number((from + pixels / view.zoom).toFixed(digits))
    room.setCursor(pointer && { x: units(pointer.x - box.x, view.x), y: units(pointer.y - box.y, view.y) })
    room.setViewport({ x: units(0, view.x), y: units(0, view.y), width: units(box.width), height: units(box.height) })
  }

  const resizes = new ResizeObserver(share)
  resizes.observe(element)
  return {
    setCamera(next) {
      camera = next
      share()
    },
    stop: all(
      listen(element, 'pointermove pointerdown', ({ clientX, clientY, isPrimary }) => {
        if (isPrimary) pointer = { x: clientX, y: clientY }
        share()
      }),
      listen(element, 'pointerleave pointercancel', ({ type, target }) => {
        if (target === element || type === 'pointercancel') pointer = null
        share()
      }),
      listen(window, 'scroll resize', share),
      // The window does not hear an element scroll inside a shadow root.
      listen(element, 'scroll', share),
      () => resizes.disconnect(),
      () => room.setCursor(null),
    ),
  }
}
