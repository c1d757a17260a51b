// Groups connections into people, by the same rules as the server.

/** @import { Member } from './members.js' */
/** @import { Filter, Profile, Status, Viewer, Viewers } from '../types.js' */

/** @type {Status[]} */
const MOST_ACTIVE_FIRST = ['active', 'idle', 'away', 'reconnecting']

/** @type {Viewers} */
export const LOADING = { count: 0, more: 0, viewers: [], state: 'loading' }

/** @type {(a: string, b: string) => number} */
const compare = (a, b) => Number(a > b) - Number(a < b)

/** @type {(a: Profile, b: Profile) => number} */
export const byJoinTime = (a, b) => compare(a.since, b.since) || compare(a.userId, b.userId)

/** @type {(a: Profile, b: Profile) => number} The server's order: people with an activity come first. */
export const inListOrder = (a, b) => Number(!a.activity) - Number(!b.activity) || byJoinTime(a, b)

/** @param {Status} status */
const rank = (status) => MOST_ACTIVE_FIRST.indexOf(status)

/**
 * @param {Member[]} members
 * @param {Filter} filter
 * @returns {Viewer[]}
 */
export function groupPeople(members, { viewing, activity, status } = {}) {
  /** @type {Map<string, Member[]>} Each person's connections, the most active first. */
  const people = new Map()
  const kept = members
    .filter(({ peer }) => (viewing ?? peer.viewing) === peer.viewing && (activity ?? peer.activity) === peer.activity)
    .sort((a, b) => rank(a.peer.status) - rank(b.peer.status) || b.changedAt - a.changedAt)
  for (const member of kept) people.set(member.peer.userId, [...(people.get(member.peer.userId) ?? []), member])

  /** @param {Member[]} tabs */
  const statusOf = (tabs) => MOST_ACTIVE_FIRST[Math.min(...tabs.map((tab) => rank(tab.reportedStatus)))]

  return [...people.values()]
    .filter((tabs) => !status || status.includes(statusOf(tabs)))
    .map((tabs) => toViewer(tabs.map((tab) => tab.peer)))
    .sort(inListOrder)
}

/**
 * @param {Profile[]} tabs One person's connections, the most active first.
 * @returns {Viewer}
 */
export function toViewer(tabs) {
  const { id, userId, name, color, status, viewing } = tabs[0]
  /** @type {<K extends keyof Profile>(field: K) => Profile[K] | undefined} */
  const first = (field) => tabs.find((tab) => tab[field] !== undefined)?.[field]
  const since = tabs.map((tab) => tab.since).sort()[0]
  const optional = { viewing, activity: first('activity'), avatar: first('avatar'), info: first('info') }
  const given = Object.fromEntries(Object.entries(optional).filter(([, value]) => value !== undefined))
  return { id, userId, name, color, status, since, connections: tabs.length, ...given }
}

/** @type {(list: Viewer[], candidates: Viewer[]) => Viewer[]} The candidates who are not in the list. */
export function missingFrom(list, candidates) {
  const listed = new Set(list.map(({ userId }) => userId))
  return candidates.filter(({ userId }) => !listed.has(userId))
}
