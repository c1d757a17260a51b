import { trackPointer } from '../cursors/pointer.js'
import { equal } from '../util/equal.js'
import { listen } from '../util/listen.js'
import { CameraController } from './camera-controller.js'
import { createCursorView, cursorStyle } from './cursor-view.js'
import { h, keyedList, setText, stylesheet } from './dom.js'
import { applyColor } from './face.js'
import { PresenceRoom } from './room.js'
import { PresenceView } from './view.js'
/** @import { Camera, Cursor, Off, Peer, Point, Rect, Room, Smoothing, Viewer } from '../types.js' */

const style = stylesheet(`
  :host { position: fixed; top: 0; left: 0; z-index: var(--presence-layer, 10); overflow: clip; pointer-events: none; contain: strict }
  [part=frame] { position: absolute; inset: 0; border: 3px solid var(--color) }
  [part=banner] {
    position: absolute; top: 0; left: 50%; translate: -50%; display: flex; align-items: center; gap: 10px;
    width: max-content; max-width: 100%; padding: 4px 6px 6px 14px; border-radius: 0 0 12px 12px;
    background: var(--color); color: var(--on-color); font-size: 13px; font-weight: 600;
  }
  [part=stop] { flex: none; padding: 3px 10px; border: 1px solid; border-radius: 8px; pointer-events: auto }
`)

/**
 * `<presence-cursors for edge-arrows smoothing hide-mine hide-others>`: shares my pointer in an element,
 * draws the others' over it, and follows a person or a spotlight.
 */
export class PresenceCursors extends PresenceView {
  static observedAttributes = ['for', 'edge-arrows', 'smoothing', 'hide-mine', 'hide-others']
  #layer = h('div')
  #caption = h('span')
  #stop = h('button', { part: 'stop' })
  #frame = h('div', { part: 'frame', hidden: '' }, h('div', { part: 'banner' }, this.#caption, this.#stop))
  #region = h('span', { class: 'visually-hidden', role: 'status' })
  #controller = new CameraController((detail) => this.dispatchEvent(new CustomEvent('presence-camera', { detail })))
  /** @type {((panned: boolean) => void) | undefined} */
  #cameraChanged
  /** @type {(() => void) | undefined} */
  #applyHiding
  /** @type {string | undefined} The presenter already acted on, so that a declined spotlight is not followed again. */
  #presenter

  constructor() {
    super()
    this.build([cursorStyle, style], this.#layer, this.#frame, this.#region)
    this.upgradeProperty('camera')
  }

  /**
   * The pan and zoom of a canvas. Set it whenever they change, and apply what `presence-camera` events ask for.
   * @type {Camera | undefined}
   */
  get camera() {
    return this.#controller.camera
  }

  set camera(camera) {
    if (!camera) return
    const panned = this.#controller.setCamera(camera)
    this.#cameraChanged?.(panned)
  }

  /** @type {(name: string, old: string | null, value: string | null) => void} */
  attributeChangedCallback(name, old, value) {
    if (name.startsWith('hide-')) this.#applyHiding?.()
    else super.attributeChangedCallback(name, old, value)
  }

  /** @protected */
  start() {
    const room = this.useRoom()
    if (!room) return
    const controller = this.#controller
    controller.target = this.findTarget() ?? document.documentElement
    const tracker = trackPointer(room, controller.target, controller.camera)
    const unfollow = this.#startFollowing(room)
    const redraw = this.#startDrawing(room, (point) => {
      unfollow()
      controller.centre(point)
    })

    this.#cameraChanged = (panned) => {
      if (panned) unfollow()
      if (controller.camera) tracker.setCamera(controller.camera)
      redraw()
    }
    this.#applyHiding = () => {
      room.shareCursor(!this.hasAttribute('hide-mine'))
      room.showCursors(!this.hasAttribute('hide-others'))
    }
    this.#applyHiding()

    const scrolled = () => {
      if (controller.wasScrolled()) unfollow()
      redraw()
    }
    const resizes = new ResizeObserver(redraw)
    resizes.observe(controller.target)
    this.onStop(
      tracker.stop,
      listen(window, 'scroll resize', scrolled),
      listen(controller.target, 'scroll', scrolled),
      () => resizes.disconnect(),
      () => (this.#cameraChanged = undefined),
      () => (this.#applyHiding = undefined),
    )
  }

  /**
   * @param {Room} room
   * @param {(point: Point) => void} jump
   * @returns {() => void} Draws again, for when the view has moved.
   */
  #startDrawing(room, jump) {
    const show = keyedList(this.#layer, () => createCursorView(this.hasAttribute('edge-arrows') ? jump : null))
    const smoothing = /** @type {Smoothing} */ (this.getAttribute('smoothing') ?? 'ease')
    /** @type {Rect | undefined} */
    let covered
    /** @type {Cursor[]} */
    let latest = []

    const draw = (cursors = latest) => {
      latest = cursors
      const { box, view } = this.#controller.measure()
      if (!equal(box, covered)) {
        covered = box
        Object.assign(this.style, {
          left: `${box.x}px`,
          top: `${box.y}px`,
          width: `${box.width}px`,
          height: `${box.height}px`,
        })
      }
      /** @type {Point[]} */
      const arrows = []
      show(
        cursors.map(({ x, y, peer, opacity }) => {
          const pixel = { x: (x - view.x) * view.zoom, y: (y - view.y) * view.zoom }
          return { userId: peer.userId, peer, opacity, point: { x, y }, pixel, size: box, arrows }
        }),
      )
    }
    this.onStop(room.onCursors(draw, { smoothing }), () => show([]))
    return () => draw()
  }

  /**
   * @param {Room} room
   * @returns {Off} Stops following, if I am.
   */
  #startFollowing(room) {
    const words = this.useLabels()
    /** @type {Off | undefined} */
    let end
    const unfollow = () => {
      this.#controller.stop()
      end?.()
    }
    /** @param {Peer | Viewer} person */
    const follow = (person) => {
      this.#controller.stop()
      end = room.follow(person, (rect) => this.#controller.show(rect))
    }

    this.#stop.onclick = unfollow
    setText(this.#stop, words.stopFollowing())
    this.onStop(
      listen(this.findContainer(PresenceRoom), 'presence-select', ({ detail }) => {
        if (room.following.get()?.userId === detail.userId) unfollow()
        else follow(detail)
      }),
      listen(window, 'keydown', ({ key }) => key === 'Escape' && unfollow()),
      room.spotlight.subscribe((presenter) => {
        if (presenter?.id === this.#presenter) return
        if (room.following.get()?.id === this.#presenter) unfollow()
        this.#presenter = presenter?.id
        if (presenter) follow(presenter)
      }),
      room.following.subscribe((peer) => {
        const caption = peer ? words.following(peer.name, Boolean(peer.spotlight)) : ''
        if (peer) applyColor(this.#frame, peer)
        this.#frame.hidden = !peer
        setText(this.#caption, caption)
        setText(this.#region, caption)
      }),
      unfollow,
    )
    return unfollow
  }
}
