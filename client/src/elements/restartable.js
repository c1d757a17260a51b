import { all } from '../util/listen.js'
/** @import { Off, Store } from '../types.js' */

/** An element that runs while it is in the document, and starts over when what it depends on changes. */
export class Restarting extends HTMLElement {
  /** @type {Off[] | undefined} */
  #running

  connectedCallback() {
    this.#running = []
    this.restart()
  }

  disconnectedCallback() {
    all(...(this.#running ?? []))()
    this.#running = undefined
  }

  /** @type {(name: string, old: string | null, value: string | null) => void} */
  attributeChangedCallback(_, old, value) {
    if (old !== value) this.restart()
  }

  /** @protected */
  restart() {
    if (!this.#running) return
    all(...this.#running.splice(0))()
    this.start()
  }

  /** @protected */
  start() {}

  /**
   * Has these undone when the element stops.
   * @protected
   * @param {Off[]} offs
   */
  own(...offs) {
    this.#running?.push(...offs)
  }

  /**
   * A store's value; when it changes the element starts over.
   * @protected
   * @template T
   * @param {Store<T>} store
   */
  use(store) {
    const value = store.get()
    this.own(store.subscribe((next) => next !== value && this.restart()))
    return value
  }

  /**
   * The nearest container of a kind, also beyond shadow roots.
   * @protected
   * @template {HTMLElement} Kind
   * @param {new () => Kind} kind
   * @returns {Kind}
   */
  container(kind) {
    /** @type {Node | null} */
    let node = this.parentNode
    while (node && !(node instanceof kind)) node = node instanceof ShadowRoot ? node.host : node.parentNode
    if (!node) throw new Error(`<${this.localName}> must be inside a <${customElements.getName(kind)}>`)
    return node
  }

  /**
   * A property that was set before the element was defined hides its accessor. This hands it over.
   * @protected
   * @param {string} property
   */
  adopt(property) {
    if (!Object.hasOwn(this, property)) return
    const value = Reflect.get(this, property)
    Reflect.deleteProperty(this, property)
    Reflect.set(this, property, value)
  }
}
