import { combine, listen } from '../util/listen.js'
import { measure, NO_CAMERA } from './camera.js'
/** @import { Camera, Off, Point, Room } from '../types.js' */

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
    // Rounded to about a screen pixel, since more digits would only lengthen the message.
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
    stop: combine(
      listen(element, 'pointermove pointerdown', ({ clientX, clientY, isPrimary }) => {
        if (isPrimary) pointer = { x: clientX, y: clientY }
        share()
      }),
      listen(element, 'pointerleave pointercancel', ({ type, target }) => {
        if (target === element || type === 'pointercancel') pointer = null
        share()
      }),
      listen(window, 'scroll resize', share),
      // A scroll event inside a shadow root does not reach the window.
      listen(element, 'scroll', share),
      () => resizes.disconnect(),
      () => room.setCursor(null),
    ),
  }
}
