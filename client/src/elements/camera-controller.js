// What part of a document an element shows, and how to change it: through the application's camera
// if it has one, and otherwise by scrolling.

import { animate, prefersReducedMotion } from '../cursors/animation.js'
import { fitCamera, measure, NO_CAMERA } from '../cursors/camera.js'
import { easedFraction } from '../cursors/smoothing.js'
import { equal } from '../util/equal.js'
/** @import { Camera, Point, Rect } from '../types.js' */

export class CameraController {
  /** @type {Element} */
  target = document.documentElement
  /** @type {Camera | undefined} */
  camera
  /** @type {Camera | undefined} Where the animation ends. */
  #goal
  /** @type {Camera | undefined} The animation's latest camera, whether or not the application has applied it. */
  #animated
  /** @type {Camera[]} The latest cameras requested. A framework may set one a few frames later, which is not a pan. */
  #requested = []
  /** @type {number[]} The scroll position that `show` left. */
  #scrolledTo = []
  /** A camera that is set during a request is not a pan, even if the application has limited its zoom. */
  #requesting = false
  #requestCamera

  /** @param {(camera: Camera) => void} requestCamera Asks the application to use a camera. */
  constructor(requestCamera) {
    this.#requestCamera = requestCamera
  }

  measure() {
    return measure(this.target, this.camera ?? NO_CAMERA)
  }

  /**
   * Takes the application's camera, and says whether the person moved it.
   * @param {Camera} camera
   */
  setCamera({ x, y, zoom }) {
    const camera = { x, y, zoom }
    const panned = !this.#requesting && ![this.camera, ...this.#requested].some((known) => equal(known, camera))
    this.camera = camera
    if (panned) this.stop()
    return panned
  }

  /** Whether the person has scrolled since `show`. */
  wasScrolled() {
    return !this.camera && this.#scrolledTo.length > 0 && !equal(this.#scrolledTo, this.#scrollPosition())
  }

  stop() {
    this.#goal = undefined
    this.#scrolledTo = []
  }

  /** @param {Point} point */
  centre({ x, y }) {
    const { box, view } = this.measure()
    const [width, height] = [box.width / view.zoom, box.height / view.zoom]
    this.show({ x: x - width / 2, y: y - height / 2, width, height })
  }

  /** @param {Rect} rect */
  show(rect) {
    const { box, view } = this.measure()
    if (!this.camera) {
      this.#scrollBy(rect.x - view.x, rect.y - view.y)
      return
    }
    // The camera's corner is the element's, which may be off screen.
    const fitted = fitCamera(rect, box)
    const scale = view.zoom / fitted.zoom
    const x = fitted.x - (view.x - this.camera.x) * scale
    const y = fitted.y - (view.y - this.camera.y) * scale
    if (!Number.isFinite(x + y + scale)) return
    this.#goal = { x, y, zoom: fitted.zoom }
    animate(this.#animateFrame)
  }

  /** @type {(now: number, elapsed: number) => boolean} */
  #animateFrame = (_, elapsed) => {
    const [from, goal] = [this.#animated ?? this.camera, this.#goal]
    this.#animated = undefined
    if (!from || !goal) return false
    const pixels = Math.hypot(goal.x - from.x, goal.y - from.y) * goal.zoom
    const arrived = prefersReducedMotion() || (pixels < 0.5 && Math.abs(from.zoom / goal.zoom - 1) < 0.001)
    /** @type {(a: number, b: number) => number} */
    const ease = (a, b) => a + (b - a) * easedFraction(elapsed)
    // Easing the width in view, and not the zoom, keeps the path straight.
    const next = arrived
      ? goal
      : { x: ease(from.x, goal.x), y: ease(from.y, goal.y), zoom: 1 / ease(1 / from.zoom, 1 / goal.zoom) }
    if (!arrived) this.#animated = next
    this.#requested = [...this.#requested.slice(-7), next]
    this.#requesting = true
    this.#requestCamera({ ...next })
    this.#requesting = false
    return !arrived
  }

  /**
   * Scrolls the element if it is one that scrolls, and otherwise the page.
   * @param {number} left
   * @param {number} top
   */
  #scrollBy(left, top) {
    const { box } = this.measure()
    if (/auto|scroll|hidden/.test(getComputedStyle(this.target).overflow)) {
      this.target.scrollBy({ left, top, behavior: 'instant' })
    } else {
      // What lies above the element on screen has to scroll away first.
      scrollBy({ left: left && left + box.x, top: top && top + box.y, behavior: 'instant' })
    }
    this.#scrolledTo = this.#scrollPosition()
  }

  #scrollPosition() {
    return [this.target.scrollLeft, this.target.scrollTop, scrollX, scrollY]
  }
}
