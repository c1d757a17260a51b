// `room.roster()`: everybody in a room, read from the server a page at a time.

import { inListOrder } from './people.js'
/** @import { Viewer } from '../types.js' */

/** @typedef {{ viewers: Viewer[], next?: string }} Page */

/** @param {(message: object) => boolean} send */
export function createRosterReader(send) {
  /** @type {{ resolve: (page: Page) => void, reject: (error: Error) => void }[]} The server answers in this order. */
  const pending = []

  /** @param {string} why */
  function fail(why) {
    for (const { reject } of pending.splice(0)) reject(new Error(`The roster could not be read: ${why}`))
  }

  /** @type {(after?: string) => Promise<Page>} */
  const requestPage = (after) =>
    new Promise((resolve, reject) => {
      pending.push({ resolve, reject })
      if (!send({ t: 'roster', after })) fail('there is no connection')
    })

  return {
    fail,

    /** @param {Page} page */
    receive: (page) => pending.shift()?.resolve(page),

    /** Somebody whose place in the order changes meanwhile comes again on a later page, so all pages are read first. */
    async *read() {
      /** @type {Map<string, Viewer>} */
      const newest = new Map()
      /** @type {string | undefined} */
      let after
      do {
        const page = await requestPage(after)
        for (const viewer of page.viewers) newest.set(viewer.userId, viewer)
        after = page.next
      } while (after)
      yield* [...newest.values()].sort(inListOrder)
    },
  }
}
