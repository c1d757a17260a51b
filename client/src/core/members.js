// The client's copy of a room's entries. Pure: events and the time go in, and no timer or socket is touched.

import { equal } from '../util/equal.js'
/** @import { Peer, Point, Status, Summary } from '../types.js' */

/**
 * @typedef {object} Member
 * @property {Peer} peer Replaced, never changed, so that an unchanged peer stays the same object.
 * @property {Status} reportedStatus The last status that their client sent, and so never `reconnecting`.
 * @property {number} changedAt When the status, section or activity last changed.
 * @property {(Point & { at: number })[]} positions The cursor's latest positions, oldest first; empty with no cursor.
 * @property {number[] | null} [viewport]
 */

/** Enough for `playback` smoothing, which runs a tick and a half late, even when frames come in a burst. */
const POSITIONS_KEPT = 6

export class Members {
  /** @type {Map<string, Member>} */
  byId = new Map()
  selfId = ''
  tick = 50
  /** @type {Summary | null} */
  summary = null

  self() {
    return this.byId.get(this.selfId)?.peer ?? null
  }

  /** The connections of other users. My own other tabs are left out. */
  otherUsers() {
    const me = this.self()?.userId
    return [...this.byId.values()].filter(({ peer }) => peer.userId !== me)
  }

  /**
   * @param {any} event
   * @param {number} now
   */
  apply({ t, ...event }, now) {
    const member = this.byId.get(event.id)
    if (t === 'snapshot') {
      this.selfId = event.self
      this.summary = event.summary ?? null
      for (const id of this.byId.keys()) if (!event.peers[id]) this.byId.delete(id)
      for (const id in event.peers) this.#put({ id, cursor: null, viewport: null, ...event.peers[id] }, now)
    }
    if (t === 'snapshot' || t === 'pace') this.tick = event.tick
    if (t === 'summary') this.summary = event
    if (t === 'joined' || t === 'shown') this.#put({ id: event.id, ...event.peer }, now)
    if (t === 'changed' && member) this.#put({ ...member.peer, ...event }, now)
    if (t === 'left' || t === 'hidden') this.byId.delete(event.id)
    if (t === 'cursors') for (const id in event.c) move(this.byId.get(id), event.c[id], now)
  }

  dropCursors() {
    for (const member of this.byId.values()) member.positions = []
  }

  /**
   * @param {any} entry
   * @param {number} now
   */
  #put({ cursor, viewport, ...fields }, now) {
    const peer = /** @type {Peer} */ (Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null)))
    const member = this.byId.get(peer.id) ?? { peer, reportedStatus: 'active', changedAt: now, positions: [] }
    this.byId.set(peer.id, member)

    const old = member.peer
    if (peer.status !== old.status || peer.viewing !== old.viewing || peer.activity !== old.activity) {
      member.changedAt = now
    }
    if (!equal(old, peer)) member.peer = peer
    if (peer.status !== 'reconnecting') member.reportedStatus = peer.status
    if (viewport !== undefined) member.viewport = viewport
    if (peer.status !== 'active') member.positions = []
    else if (cursor !== undefined) move(member, cursor, now)
  }
}

/**
 * @param {Member | undefined} member
 * @param {[number, number] | null} cursor
 * @param {number} at
 */
function move(member, cursor, at) {
  if (!member) return
  const last = member.positions.at(-1)
  if (!cursor) member.positions = []
  else if (last?.x !== cursor[0] || last.y !== cursor[1]) {
    member.positions = [...member.positions.slice(1 - POSITIONS_KEPT), { x: cursor[0], y: cursor[1], at }]
  }
}
