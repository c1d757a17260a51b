import { createStore } from '../util/store.js'
import { PresenceProvider } from './provider.js'
import { RestartableElement } from './restartable.js'
/** @import { Room, Store } from '../types.js' */

/** `<presence-room room viewing>`: joins on attach, and leaves on removal. */
export class PresenceRoom extends RestartableElement {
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
    const client = this.use(this.findContainer(PresenceProvider).clients)
    const id = this.getAttribute('room')
    if (!client || !id) return
    const room = client.join(id, { viewing: this.getAttribute('viewing') ?? undefined })
    this.onStop(
      room.status.subscribe((status) => this.setAttribute('data-status', status)),
      room.on('error', (detail) => this.dispatchEvent(new CustomEvent('presence-error', { detail, bubbles: true }))),
      () => this.#joined.set(null),
      room.leave,
    )
    this.#joined.set(room)
  }
}
