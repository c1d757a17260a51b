// Converts between window pixels and document coordinates, under any scrolling, pan and zoom.

/** @import { Camera, Rect } from '../types.js' */

/** @type {Camera} */
export const NO_CAMERA = { x: 0, y: 0, zoom: 1 }

/**
 * The part of an element that is on screen, in window pixels, and the camera for that part.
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
