// Thin hooks over the client's stores. Cursors are not state: draw them with `room.onCursors`.

import {
  createContext,
  createElement,
  useCallback,
  useContext,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from 'react'
import { LOADING } from './core/people.js'
import { equal } from './util/equal.js'
/** @import { Context, ReactElement, ReactNode } from 'react' */
/** @import { Client, Filter, Peer, Presence, Room, Store, Viewers } from './types.js' */

const ClientContext = createContext(/** @type {Client | null} */ (null))
const RoomContext = createContext(/** @type {{ room: Room | null, update(patch: Presence): void } | null} */ (null))

/** @type {Peer[]} */
const NO_PEERS = []
const noSubscription = () => () => {}

/**
 * @param {{ client: Client, children?: ReactNode }} props
 * @returns {ReactElement}
 */
export function PresenceProvider({ client, children }) {
  return createElement(ClientContext.Provider, { value: client }, children)
}

/**
 * Joins a room while mounted. `initial` is read when the room is joined.
 * @param {{ room: string, initial?: Presence, children?: ReactNode }} props
 * @returns {ReactElement}
 */
export function RoomProvider({ room: id, initial, children }) {
  const client = useProvided(ClientContext, 'PresenceProvider')
  const [room, setRoom] = useState(/** @type {Room | null} */ (null))
  const latest = useRef(room)

  // A layout effect runs before the children's effects, whose first updates would otherwise find no room.
  useLayoutEffect(() => {
    const joined = client.join(id, initial)
    latest.current = joined
    setRoom(joined)
    return joined.leave
  }, [client, id])

  const update = useCallback((/** @type {Presence} */ patch) => latest.current?.updatePresence(patch), [client, id])
  return createElement(RoomContext.Provider, { value: useMemo(() => ({ room, update }), [room, update]) }, children)
}

/**
 * The room, or `null` on the server and in the first render.
 * @returns {Room | null}
 */
export function useRoom() {
  return useProvided(RoomContext, 'RoomProvider').room
}

/** @returns {(patch: Presence) => void} */
export function useUpdateMyPresence() {
  return useProvided(RoomContext, 'RoomProvider').update
}

/** @returns {Peer | null} */
export function useSelf() {
  return useStore(useRoom()?.self, null)
}

/**
 * The other connections, or what `select` makes of them. It renders only when that result differs.
 * @template [T=Peer[]]
 * @param {(others: Peer[]) => T} [select]
 * @returns {T}
 */
export function useOthers(select = (others) => /** @type {T} */ (others)) {
  const others = useRoom()?.others
  const last = useRef(/** @type {{ peers: Peer[], select: typeof select, value: T } | null} */ (null))

  /** @param {Peer[]} peers */
  function selected(peers) {
    const before = last.current
    if (before?.peers === peers && before.select === select) return before.value
    const fresh = select(peers)
    last.current = { peers, select, value: before && equal(before.value, fresh) ? before.value : fresh }
    return last.current.value
  }

  return useSyncExternalStore(
    others?.subscribe ?? noSubscription,
    () => selected(others?.get() ?? NO_PEERS),
    () => selected(NO_PEERS),
  )
}

/**
 * The other people in the provider's room.
 * @param {Filter} [filter]
 * @returns {Viewers}
 */
export function useViewers(filter) {
  const room = useRoom()
  const viewers = useMemo(() => room?.viewers(filter), [room, JSON.stringify(filter)])
  return useStore(viewers, LOADING)
}

/**
 * The other people in any room, without joining it.
 * @param {string} room
 * @param {Filter} [filter]
 * @returns {Viewers}
 */
export function useWatch(room, filter) {
  const client = useProvided(ClientContext, 'PresenceProvider')
  const viewers = useMemo(() => client.watch(room, filter), [client, room, JSON.stringify(filter)])
  return useStore(viewers, LOADING)
}

/**
 * @template T
 * @param {Store<T> | undefined} store
 * @param {T} empty
 * @returns {T}
 */
function useStore(store, empty) {
  return useSyncExternalStore(store?.subscribe ?? noSubscription, store?.get ?? (() => empty), () => empty)
}

/**
 * @template T
 * @param {Context<T | null>} context
 * @param {string} provider
 * @returns {T}
 */
function useProvided(context, provider) {
  const value = useContext(context)
  if (!value) throw new Error(`presenced: this needs a <${provider}> above it`)
  return value
}
