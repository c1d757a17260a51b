// What a socket signs in with: a token from the application, or a guest's id.
// Nothing here reads a token's `exp`. The server says when one is expiring, so a wrong clock does no harm.

/** @import { ClientOptions, TokenRequest } from '../types.js' */

/**
 * @param {Pick<ClientOptions, 'getToken' | 'guest'>} options
 * @param {() => TokenRequest} tokenRequest The rooms that the socket needs a token for at this moment.
 */
export function createCredentials({ getToken, guest }, tokenRequest) {
  /** @type {{ token: string, rooms: string[] } | undefined} Outlives a connection, so that a deploy fetches no tokens. */
  let cached

  return {
    /** The fields that identify me in a message, or nothing if a token must be fetched first. */
    current() {
      if (!getToken) return { guest }
      if (cached && tokenRequest().rooms.every((room) => cached?.rooms.includes(room))) return { token: cached.token }
    },

    /** @type {(token: string, request: TokenRequest) => void} */
    save(token, { rooms }) {
      cached = { token, rooms }
    },

    discard() {
      cached = undefined
    },
  }
}
