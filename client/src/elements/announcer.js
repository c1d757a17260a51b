// What a screen reader is told. Each batch compares the room with how it last was,
// so somebody who comes and goes within one is never mentioned.

import { missingFrom } from '../core/people.js'
import { combine } from '../util/listen.js'
import { h } from './dom.js'
import { labels } from './labels.js'
/** @import { Off, Room, Viewer } from '../types.js' */

const BATCH = 1500
/** A crowd's count changes all the time. */
const CROWD_BATCH = 10_000

/**
 * @param {Room} room
 * @param {HTMLElement} region
 * @returns {Off}
 */
export function announce(room, region) {
  const people = room.viewers()
  /** @type {Viewer[] | number | undefined} The people as last announced, or a crowd's count. */
  let announced
  let timer = 0

  const current = () => room.summary.get()?.count ?? people.get().viewers

  function announceChanges() {
    timer = 0
    const before = announced
    const now = current()
    announced = now
    const sentences =
      Array.isArray(before) && Array.isArray(now)
        ? changes(before, now)
        : before === now
          ? []
          : [labels.get().here(Array.isArray(now) ? now.length + 1 : now)]
    // A screen reader reads a new node aloud even if its text repeats the last one's.
    if (sentences.length) region.replaceChildren(h('span', {}, sentences.join('. ')))
  }

  return combine(
    people.subscribe(({ state }) => {
      if (state !== 'live') return
      if (announced === undefined) announced = current()
      else timer ||= setTimeout(announceChanges, typeof announced === 'number' ? CROWD_BATCH : BATCH)
    }),
    () => clearTimeout(timer),
  )
}

/**
 * @param {Viewer[]} before
 * @param {Viewer[]} now
 */
function changes(before, now) {
  const words = labels.get()
  const joined = missingFrom(before, now).map(({ name }) => name)
  const left = missingFrom(now, before).map(({ name }) => name)

  /** @type {Map<string, string[]>} */
  const starters = new Map()
  for (const { userId, name, activity, viewing } of now) {
    const was = before.find((person) => person.userId === userId)
    // Typing starts and stops too often to be worth announcing.
    if (!activity || activity === 'typing' || (was?.activity === activity && was.viewing === viewing)) continue
    const what = JSON.stringify([words.activity(activity), viewing ? words.place(viewing) : ''])
    starters.set(what, [...(starters.get(what) ?? []), name])
  }

  return [
    ...(joined.length ? [words.joined(joined)] : []),
    ...(left.length ? [words.left(left)] : []),
    ...[...starters].map(([what, names]) =>
      words.started(names, .../** @type {[string, string]} */ (JSON.parse(what))),
    ),
  ]
}
