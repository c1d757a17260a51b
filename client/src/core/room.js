// One joined room: wires the socket, my entry and the room's members into the public `Room`.

import { createFollower } from '../cursors/follow.js'
import { createRemoteCursors } from '../cursors/remote-cursors.js'
import { createSignal, createStore } from '../util/store.js'
import { Members } from './members.js'
import { createOutbox } from './outbox.js'
import { groupPeople, missingFrom } from './people.js'
import { createRosterReader } from './roster.js'
import { openSocket } from './socket.js'
import { createViewers } from './viewers.js'
/** @import { Server } from './socket.js' */
/** @import { Client, Peer, Point, Room, Status, Store, Summary, Viewer, Viewers } from '../types.js' */

const TYPING_TIMEOUT = 1500

/**
 * @param {string} id
 * @param {{ server: Server, userStatus: Store<Status>, watch: Client['watch'] }} client
 * @returns {Room}
 */
export function openRoom(id, { server, userStatus, watch }) {
  const members = new Members()
  const self = createStore(/** @type {Peer | null} */ (null))
  const others = createStore(/** @type {Peer[]} */ ([]))
  const summary = createStore(/** @type {Summary | null} */ (null))
  const spotlight = createStore(/** @type {Peer | null} */ (null))
  const changed = createSignal()
  const signals = { join: createSignal(), leave: createSignal(), event: createSignal(), error: createSignal() }

  /** @type {Viewer[] | undefined} Who was here after the last message; unknown at first and in a crowd. */
  let people
  /** @type {string | undefined} The secret with which a new connection takes over my entry. */
  let resume
  /** @type {Point | null} */
  let cursor = null
  let sharingCursor = true
  let activityTimer = 0
  let left = false

  const socket = openSocket(server, `/v1/rooms/${encodeURIComponent(id)}/ws`, {
    tokenRequest: () => ({ rooms: [id], intent: 'join' }),
    firstMessage: () => ({ t: 'join', resume, ...outbox.takeAll() }),
    onEvents: receive,
    onError: signals.error.emit,
    onSuspend: () => (resume = undefined),
  })
  /** @type {ReturnType<typeof createOutbox>} */
  const outbox = createOutbox(socket, members)
  const roster = createRosterReader(socket.send)
  const cursors = createRemoteCursors(members)
  const follower = createFollower(members, outbox.set)

  /** @param {any[]} events */
  function receive(events) {
    const now = performance.now()
    for (const event of events) members.apply(event, now)
    if (events.some(({ t }) => t !== 'cursors' && t !== 'ping')) updateStores(events)
    cursors.update()

    for (const { t, ...event } of events) {
      if (t === 'snapshot') resume = event.resume
      if (t === 'event') signals.event.emit(event)
      if (t === 'roster') roster.receive(event)
      if (t === 'error') {
        if (event.code === 'rate_limited') roster.fail(event.message)
        else outbox.resendSeparately()
        signals.error.emit(event)
      }
    }
  }

  /**
   * Brings every store up to date with `members`, and emits `join` and `leave`.
   * @param {any[]} [events]
   */
  function updateStores(events) {
    const me = members.self()
    const peers = [...members.byId.values()].map(({ peer }) => peer).filter((peer) => peer !== me)
    if (me?.role !== self.get()?.role) outbox.roleChanged()
    self.set(me)
    others.set(peers)
    summary.set(members.summary)
    follower.update(events)
    spotlight.set(peers.find((peer) => peer.spotlight) ?? null)
    changed.emit(null)

    const before = people
    const after = me && !members.summary ? groupPeople(members.otherUsers()) : undefined
    people = after
    if (!before || !after) return
    missingFrom(after, before).forEach(signals.leave.emit)
    missingFrom(before, after).forEach(signals.join.emit)
  }

  function sendCursor() {
    if (userStatus.get() !== 'active') cursor = null
    outbox.set({ c: cursor && sharingCursor ? [cursor.x, cursor.y] : null })
  }

  /** @type {Room['updatePresence']} */
  function updatePresence({ viewing, activity, selection, data }) {
    if (activity !== undefined) clearTimeout(activityTimer)
    outbox.set({ viewing, activity, selection, data })
  }

  /** @returns {Viewers['state']} */
  function state() {
    const status = socket.status.get()
    if (status === 'closed') return left ? 'stale' : 'forbidden'
    return status === 'connecting' ? 'loading' : status === 'connected' ? 'live' : 'stale'
  }

  const stopSendingStatus = userStatus.subscribe((status) => {
    outbox.set({ status })
    sendCursor()
    // A hidden tab's timers are slow, so a status cannot wait for the tick.
    outbox.flush(true)
  })

  socket.status.subscribe((status) => {
    if (status === 'reconnecting' || status === 'closed') {
      // People stay as last known, so that avatars do not flicker. Cursors go, because frozen ones would look live.
      members.dropCursors()
      cursors.update()
      roster.fail('the connection ended')
    }
    if (status === 'closed') {
      members.byId.clear()
      members.summary = null
      stopSendingStatus()
      clearTimeout(activityTimer)
    }
    outbox.flush()
    updateStores()
  })

  return {
    status: socket.status,
    self,
    others,
    summary,
    spotlight,
    following: follower.following,
    follow: follower.follow,
    setViewport: follower.setViewport,
    onCursors: cursors.onCursors,
    showCursors: cursors.showCursors,
    roster: roster.read,
    updatePresence,
    viewers: (filter = {}) =>
      createViewers({ members, state, onChange: changed.on, watch: (wanted) => watch(id, wanted) }, filter),
    setSpotlight: (on) => outbox.set({ spotlight: on || null }),
    broadcast: (name, data = null) => socket.send({ t: 'event', name, data }),
    on: (type, run) => signals[type].on(run),

    setActivity(activity, { clearAfter = activity === 'typing' ? TYPING_TIMEOUT : 0 } = {}) {
      updatePresence({ activity })
      if (clearAfter) activityTimer = setTimeout(() => updatePresence({ activity: null }), clearAfter)
    },

    setCursor(point) {
      cursor = point
      sendCursor()
    },

    shareCursor(on) {
      sharingCursor = on
      sendCursor()
    },

    leave() {
      left = true
      socket.close()
    },
  }
}
