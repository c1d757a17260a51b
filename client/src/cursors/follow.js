// Following one connection's viewport, and telling the room my own.

import { equal } from '../util/equal.js'
import { callListener, createStore } from '../util/store.js'
/** @import { Members } from '../core/members.js' */
/** @import { Peer, Rect, Room } from '../types.js' */

/** In a crowd the server adds whomever I follow to my sample. If that takes longer than this, they have left. */
const SAMPLE_TIMEOUT = 2000

/**
 * @param {Members} members
 * @param {(patch: Record<string, unknown>) => void} send
 */
export function createFollower(members, send) {
  const following = createStore(/** @type {Peer | null} */ (null))
  /** @type {{ id: string, onViewport: (rect: Rect) => void, viewport?: number[] } | undefined} */
  let leader
  /** @type {number[] | undefined} */
  let ownViewport
  let timer = 0

  // A follower passes on the leader's viewport and not its own, which on a screen of another
  // shape is larger: a circle of followers would zoom out for ever.
  const publish = () => send({ following: leader?.id ?? null, viewport: leader?.viewport ?? ownViewport })

  function stopWaiting() {
    clearTimeout(timer)
    timer = 0
  }

  function end() {
    stopWaiting()
    leader = undefined
    publish()
    following.set(null)
  }

  /** @param {any[]} events Those just applied to `members`. */
  function update(events = []) {
    if (!leader) return
    const current = leader
    const member = members.byId.get(current.id)
    if (!member) {
      if (!members.summary || events.some(({ t, id }) => t === 'left' && id === current.id)) end()
      else timer ||= setTimeout(end, SAMPLE_TIMEOUT)
      return
    }
    stopWaiting()
    const { peer, viewport } = member
    if (viewport && peer.following !== members.selfId && !equal(viewport, current.viewport)) {
      current.viewport = viewport
      publish()
      const [x, y, width, height] = viewport
      callListener(current.onViewport, { x, y, width, height })
    }
    if (leader === current) following.set(peer)
  }

  return {
    following,
    update,

    /** @type {Room['follow']} */
    follow({ id }, onViewport) {
      const started = { id, onViewport }
      leader = started
      stopWaiting()
      publish()
      update()
      return () => {
        if (leader === started) end()
      }
    },

    /** @type {Room['setViewport']} */
    setViewport({ x, y, width, height }) {
      ownViewport = [x, y, width, height]
      publish()
    },
  }
}
