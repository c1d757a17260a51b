import { stylesheet } from './dom.js'
import { labels } from './labels.js'
import { PresenceProvider } from './provider.js'
import { RestartableElement } from './restartable.js'
import { PresenceRoom } from './room.js'
/** @import { Filter, Store, Viewers } from '../types.js' */

const commonStyle = stylesheet(`
  :host([hidden]), [hidden] { display: none !important }
  * { box-sizing: border-box }
  button { all: unset; box-sizing: border-box; cursor: pointer }
  :focus-visible { outline: 2px solid var(--presence-focus, Highlight); outline-offset: 2px }
  /* Initials stand in for a picture, so they are kept out of the text that is read, found and copied. */
  [data-initials]::before { content: attr(data-initials) }
  .visually-hidden { position: absolute; width: 1px; height: 1px; margin: 0; overflow: hidden; clip-path: inset(50%); white-space: nowrap }
  @media (prefers-reduced-motion: reduce) { * { animation: none !important; transition: none !important } }
`)

/** The base of the elements that render: a shadow root, and access to the room and the labels. */
export class PresenceView extends RestartableElement {
  #queued = false

  /**
   * @protected
   * @param {CSSStyleSheet[]} sheets
   * @param {Node[]} children
   */
  build(sheets, ...children) {
    const root = this.attachShadow({ mode: 'open' })
    root.adoptedStyleSheets = [commonStyle, ...sheets]
    root.append(...children)
  }

  /**
   * Waits a microtask, by when a framework has set every attribute and added the element that `for` names.
   * @protected
   */
  restart() {
    if (this.#queued) return
    this.#queued = true
    queueMicrotask(() => {
      this.#queued = false
      super.restart()
    })
  }

  /** @protected */
  useLabels() {
    return this.use(labels)
  }

  /** @protected */
  useRoom() {
    return this.use(this.findContainer(PresenceRoom).joined)
  }

  /**
   * The people in the room that the `room` attribute names, or else in the joined one.
   * @protected
   * @param {Filter} filter
   * @returns {Store<Viewers> | undefined}
   */
  useViewers(filter) {
    const id = this.getAttribute('room')
    const wanted = { viewing: this.getAttribute('viewing') ?? undefined, ...filter }
    if (!id) return this.useRoom()?.viewers(wanted)
    return this.use(this.findContainer(PresenceProvider).clients)?.watch(id, wanted)
  }

  /**
   * The element that the `for` attribute names.
   * @protected
   */
  findTarget() {
    const id = this.getAttribute('for')
    if (!id) return null
    const target = /** @type {Document | ShadowRoot} */ (this.getRootNode()).getElementById(id)
    if (!target) throw new Error(`<${this.localName} for="${id}">: there is no element with that id`)
    return target
  }

  /**
   * @protected
   * @param {string} attribute
   * @param {number} otherwise
   */
  readCount(attribute, otherwise) {
    const count = parseInt(this.getAttribute(attribute) ?? '')
    return count >= 0 ? count : otherwise
  }
}
