// The package's public types. This module has no code.

/** @typedef {() => void} Off Undoes the call that returned it. */
/** @typedef {{ x: number, y: number }} Point */
/** @typedef {Point & { width: number, height: number }} Rect */
/** @typedef {Point & { zoom: number }} Camera The document point at the top left, and pixels to a document unit. */
/** @typedef {'active' | 'idle' | 'away' | 'reconnecting'} Status */
/** @typedef {'connecting' | 'connected' | 'degraded' | 'reconnecting' | 'closed'} ConnectionStatus */
/** @typedef {'ease' | 'playback' | 'predict'} Smoothing */

/**
 * A value that changes. It meets Svelte's store contract, and `get` suits React's `useSyncExternalStore`.
 * @template T
 * @typedef {object} Store
 * @property {() => T} get The same object until the value changes.
 * @property {(run: (value: T) => void) => Off} subscribe Runs now, and after each change.
 */

/**
 * @typedef {object} Profile
 * @property {string} id A connection's id; for a person, that of their most active connection.
 * @property {string} userId
 * @property {string} name
 * @property {string} color `#rrggbb`
 * @property {string} [avatar]
 * @property {unknown} [info]
 * @property {Status} status
 * @property {string} [viewing]
 * @property {string} [activity]
 * @property {string} since
 */

/** @typedef {Profile & { connections: number }} Viewer A person, however many tabs they have. */

/**
 * One connection. Its cursor and viewport are left out, so that motion changes no store.
 * @typedef {Profile & {
 *   role: 'viewer' | 'editor' | 'presenter',
 *   selection?: unknown, data?: unknown, following?: string, spotlight?: boolean
 * }} Peer
 */

/**
 * What a client says about itself. Each field replaces the old value whole, and `null` clears it.
 * @typedef {{ viewing?: string | null, activity?: string | null, selection?: unknown, data?: unknown }} Presence
 */

/** @typedef {{ viewing?: string, activity?: string, status?: Status[], limit?: number }} Filter */

/**
 * @typedef {object} Viewers
 * @property {number} count People who match, without me.
 * @property {number} more Those counted but not listed.
 * @property {Viewer[]} viewers
 * @property {'loading' | 'live' | 'stale' | 'forbidden'} state
 * @property {PresenceError} [error] Why a watch is `forbidden`: a missing right, a bad id or a limit.
 */

/**
 * The counts that stand in for the full list in a crowd. `count` and `top` include me.
 * @typedef {object} Summary
 * @property {number} count
 * @property {Viewer[]} top
 * @property {number} more
 * @property {{ viewing?: string, activity?: string, count: number }[]} groups
 * @property {number} cursorsMore
 */

/** @typedef {Point & { peer: Peer, opacity: number }} Cursor `opacity` falls to 0 as a cursor leaves. */
/** @typedef {{ name: string, data?: unknown, by?: string, userId?: string }} RoomEvent */
/** @typedef {{ code: string, message: string, field?: string }} PresenceError */
/** @typedef {{ join: Viewer, leave: Viewer, event: RoomEvent, error: PresenceError }} RoomEvents */
/** @typedef {{ rooms: string[], intent: 'join' | 'watch' }} TokenRequest */
/** @typedef {TokenRequest} TokenNeed Another name for `TokenRequest`. */

/**
 * @typedef {object} ClientOptions
 * @property {string} url The server's address, absolute or relative to the page.
 * @property {(request: TokenRequest) => Promise<string | null>} [getToken] `null` stops, and a throw is retried.
 *   Without it the client is a guest.
 * @property {string} [guest] A random string that makes a guest the same person on another page.
 * @property {number} [idleAfter] Milliseconds without input until `idle`; three minutes by default.
 */

/**
 * @typedef {object} Client
 * @property {(room: string, initial?: Presence) => Room} join Reference-counted: two joins share a socket.
 * @property {(room: string, filter?: Filter) => Store<Viewers>} watch Who is in a room, without joining it.
 * @property {() => void} close Leaves every room and ends every watch.
 */

/**
 * @typedef {object} Room
 * @property {Store<ConnectionStatus>} status
 * @property {Store<Peer | null>} self
 * @property {Store<Peer[]>} others Every other connection; in a crowd, a sample.
 * @property {Store<Summary | null>} summary Set while the room is a crowd.
 * @property {(filter?: Filter) => Store<Viewers>} viewers People, without me.
 * @property {() => AsyncIterable<Viewer>} roster Everybody once, me included, in the server's order.
 * @property {(patch: Presence) => void} updatePresence
 * @property {(name: string | null, options?: { clearAfter?: number }) => void} setActivity
 * @property {(point: Point | null) => void} setCursor
 * @property {(rect: Rect) => void} setViewport
 * @property {(on: boolean) => void} shareCursor Whether others see my cursor.
 * @property {(on: boolean) => void} showCursors Whether `onCursors` gets theirs.
 * @property {(draw: (cursors: Cursor[]) => void, options?: { smoothing?: Smoothing }) => Off} onCursors
 * @property {(target: Peer | Viewer, onViewport: (rect: Rect) => void) => Off} follow Ends when they leave.
 * @property {Store<Peer | null>} following
 * @property {Store<Peer | null>} spotlight The presenter who asks everybody to follow.
 * @property {(on: boolean) => void} setSpotlight
 * @property {(name: string, data?: unknown) => boolean} broadcast False if there is no connection to send it on.
 * @property {<K extends keyof RoomEvents>(type: K, run: (detail: RoomEvents[K]) => void) => Off} on
 * @property {() => void} leave
 */

export {}
