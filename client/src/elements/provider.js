import { createClient } from '../core/client.js'
import { createStore } from '../util/store.js'
import { RestartableElement } from './restartable.js'
/** @import { Client, Store, TokenRequest } from '../types.js' */

/** `<presence-provider url token-url guest idle-after>` */
export class PresenceProvider extends RestartableElement {
  static observedAttributes = ['url', 'token-url', 'guest', 'idle-after']
  #clients = createStore(/** @type {Client | null} */ (null))
  /** The attributes that the client was made from. Moving the element must not make a new one. */
  #settings = ''

  constructor() {
    super()
    this.upgradeProperty('client')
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
      getToken: tokenUrl ? (request) => fetchToken(tokenUrl, request) : undefined,
    })
  }
}

/**
 * @param {string} url
 * @param {TokenRequest} request
 * @returns {Promise<string | null>}
 */
async function fetchToken(url, request) {
  const response = await fetch(url, {
    method: 'POST',
    credentials: 'include',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(10_000),
  })
  if (response.status === 401 || response.status === 403) return null
  if (!response.ok) throw new Error(`${url} answered ${response.status}`)
  const { token } = await response.json()
  if (typeof token !== 'string') throw new Error(`${url} answered with no "token"`)
  return token
}
