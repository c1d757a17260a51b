// The two containers, which hand a client and a room down to the elements inside them, and those elements' base.

import { createClient } from '../client.js'
import { all, createStore } from '../store.js'
import { stylesheet } from './dom.js'
import { labels } from './labels.js'
/** @import { Client, Filter, Off, Room, Store, TokenNeed, Viewers } from '../types.js' */

/** An element that runs while it is in the document, and starts over when what it depends on changes. */
class Restarting extends HTMLElement {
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

/** `<presence-provider url token-url guest idle-after>` */
export class PresenceProvider extends Restarting {
  static observedAttributes = ['url', 'token-url', 'guest', 'idle-after']
  #clients = createStore(/** @type {Client | null} */ (null))
  /** The attributes that the client was made from. Moving the element must not make a new one. */
  #settings = ''

  constructor() {
    super()
    this.adopt('client')
  }

  /** @type {Store<Client | null>} */
  get clients() {
    return this.#clients
  }

  /** The client made from the attributes. Set it instead of them to share your own with the elements. */
  get client() {
    return this.#clients.get()
  }

  set client(client) {
    this.#clients.set(client)
  }

  /** @protected */
  start() {
    const settings = PresenceProvider.observedAttributes.map((name) => this.getAttribute(name))
    const [url, tokenUrl, guest, idleAfter] = settings
    if (url === null || this.#settings === JSON.stringify(settings)) return
    this.#settings = JSON.stringify(settings)
    this.client = createClient({
      url,
      guest: guest ?? undefined,
      idleAfter: Number(idleAfter) || undefined,
      getToken: tokenUrl ? (need) => fetchToken(tokenUrl, need) : undefined,
    })
  }
}

/**
 * @param {string} url
 * @param {TokenNeed} need
 * @returns {Promise<string | null>}
 */
async function fetchToken(url, need) {
  const response = await fetch(url, {
    method: 'POST',
    credentials: 'include',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(need),
    signal: AbortSignal.timeout(10_000),
  })
  if (response.status === 401 || response.status === 403) return null
  if (!response.ok) throw new Error(`${url} answered ${response.status}`)
  const { token } = await response.json()
  if (typeof token !== 'string') throw new Error(`${url} answered with no "token"`)
  return token
}

/** `<presence-room room viewing>`: joins on attach, and leaves on removal. */
export class PresenceRoom extends Restarting {
  static observedAttributes = ['room', 'viewing']
  #joined = createStore(/** @type {Room | null} */ (null))

  /**
   * The joined room. It is not called `room`, because frameworks would set that property and not the attribute.
   * @type {Store<Room | null>}
   */
  get joined() {
    return this.#joined
  }

  /** @type {(name: string, old: string | null, value: string | null) => void} */
  attributeChangedCallback(name, old, viewing) {
    if (name === 'viewing') this.#joined.get()?.updatePresence({ viewing })
    else super.attributeChangedCallback(name, old, viewing)
  }

  /** @protected */
  start() {
    const client = this.use(this.container(PresenceProvider).clients)
    const id = this.getAttribute('room')
    if (!client || !id) return
    const room = client.join(id, { viewing: this.getAttribute('viewing') ?? undefined })
    this.own(
      room.status.subscribe((status) => this.setAttribute('data-status', status)),
      room.on('error', (detail) => this.dispatchEvent(new CustomEvent('presence-error', { detail, bubbles: true }))),
      () => this.#joined.set(null),
      room.leave,
    )
    this.#joined.set(room)
  }
}

const common = stylesheet(`
  :host([hidden]), [hidden] { display: none !important }
  * { box-sizing: border-box }
  button { all: unset; box-sizing: border-box; cursor: pointer }
  :focus-visible { outline: 2px solid var(--presence-focus, Highlight); outline-offset: 2px }
  /* Initials stand in for a picture, so they are kept out of the text that is read, found and copied. */
  [data-initials]::before { content: attr(data-initials) }
  .spoken { position: absolute; width: 1px; height: 1px; margin: 0; overflow: hidden; clip-path: inset(50%); white-space: nowrap }
  @media (prefers-reduced-motion: reduce) { * { animation: none !important; transition: none !important } }
`)

/** An element that shows something. */
export class PresenceView extends Restarting {
  #queued = false

  /**
   * @protected
   * @param {CSSStyleSheet[]} sheets
   * @param {Node[]} children
   */
  build(sheets, ...children) {
    const root = this.attachShadow({ mode: 'open' })
    root.adoptedStyleSheets = [common, ...sheets]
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
    return this.use(this.container(PresenceRoom).joined)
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
    return this.use(this.container(PresenceProvider).clients)?.watch(id, wanted)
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
