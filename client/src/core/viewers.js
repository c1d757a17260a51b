// `room.viewers()`: from the members in a small room; in a crowd, from the summary or a watch.

import { createStore } from '../util/store.js'
import { groupPeople, LOADING } from './people.js'
/** @import { Members } from './members.js' */
/** @import { Filter, Off, Store, Viewer, Viewers } from '../types.js' */

/** A crowd's summary lists eight people, of whom I may be one. */
const OTHERS_IN_SUMMARY = 7

/**
 * @param {object} room
 * @param {Members} room.members
 * @param {() => Viewers['state']} room.state
 * @param {(run: () => void) => Off} room.onChange
 * @param {(filter: Filter) => Store<Viewers>} room.watch
 * @param {Filter} filter
 * @returns {Store<Viewers>}
 */
export function createViewers({ members, state, onChange, watch }, filter) {
  const { viewing, activity, status, limit } = filter
  const crowdLimit = limit ?? OTHERS_IN_SUMMARY
  const summarySuffices = (viewing ?? activity ?? status) === undefined && crowdLimit <= OTHERS_IN_SUMMARY
  /** @type {Off | undefined} */
  let stopWatching
  let subscribed = false

  /** @type {(viewers: Viewer[], count: number) => void} */
  const show = (viewers, count) => store.set({ count, more: count - viewers.length, viewers, state: state() })

  function refresh() {
    const { summary } = members
    if (summary && !summarySuffices) {
      // The last list stays until the watch answers, so that it does not flash empty.
      if (subscribed) {
        stopWatching ??= watch({ ...filter, limit: crowdLimit }).subscribe((watched) => {
          if (watched.state !== 'loading') store.set(watched)
        })
      }
      return
    }
    unwatch()
    if (summary) {
      const me = members.self()?.userId
      show(summary.top.filter(({ userId }) => userId !== me).slice(0, crowdLimit), Math.max(0, summary.count - 1))
    } else {
      const people = groupPeople(members.otherUsers(), filter)
      show(people.slice(0, limit), people.length)
    }
  }

  function unwatch() {
    stopWatching?.()
    stopWatching = undefined
  }

  const store = createStore(LOADING, () => {
    subscribed = true
    refresh()
    const off = onChange(refresh)
    return () => {
      subscribed = false
      off()
      unwatch()
    }
  })

  return {
    subscribe: store.subscribe,
    get() {
      if (!subscribed) refresh()
      return store.get()
    },
  }
}
