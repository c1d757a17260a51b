import { combine } from '../util/listen.js'
/** @import { Off, Store } from '../types.js' */

/** An element that runs while it is in the document, and starts over when what it depends on changes. */
export class RestartableElement extends HTMLElement {
  /** @type {Off[] | undefined} Set while the element is in the document. */
  #cleanups

  connectedCallback() {
    this.#cleanups = []
    this.restart()
  }

  disconnectedCallback() {
    combine(...(this.#cleanups ?? []))()
    this.#cleanups = undefined
  }

  /** @type {(name: string, old: string | null, value: string | null) => void} */
  attributeChangedCallback(_, old, value) {
    if (old !== value) this.restart()
  }

  /** @protected */
  restart() {
    if (!this.#cleanups) return
    combine(...this.#cleanups.splice(0))()
    this.start()
  }

  /** @protected */
  start() {}

  /**
   * Registers functions to run when the element stops or starts over.
   * @protected
   * @param {Off[]} offs
   */
  onStop(...offs) {
    this.#cleanups?.push(...offs)
  }

  /**
   * A store's value; when it changes the element starts over.
   * @protected
   * @template T
   * @param {Store<T>} store
   */
  use(store) {
    const value = store.get()
    this.onStop(store.subscribe((next) => next !== value && this.restart()))
    return value
  }

  /**
   * The nearest container of a kind, also beyond shadow roots.
   * @protected
   * @template {HTMLElement} Kind
   * @param {new () => Kind} kind
   * @returns {Kind}
   */
  findContainer(kind) {
    /** @type {Node | null} */
    let node = this.parentNode
    while (node && !(node instanceof kind)) node = node instanceof ShadowRoot ? node.host : node.parentNode
    if (!node) throw new Error(`<${this.localName}> must be inside a <${customElements.getName(kind)}>`)
    return node
  }

  /**
   * A property that was set before the element was defined hides its accessor. This passes its value to the setter.
   * @protected
   * @param {string} property
   */
  upgradeProperty(property) {
    if (!Object.hasOwn(this, property)) return
    const value = Reflect.get(this, property)
    Reflect.deleteProperty(this, property)
    Reflect.set(this, property, value)
  }
}
