// Every word that the elements show or speak.

import { createStore } from '../util/store.js'

/** @type {(names: string[], count: number) => string} Up to two by name, and more by number. */
const who = (names, count) => (count <= 2 && names.length === count ? names.join(' and ') : `${count} people`)

const english = {
  /** @type {(viewing: string) => string} Turns a `viewing` value into words. */
  place: (viewing) => viewing,
  /** @type {(activity: string) => string} */
  activity: (activity) => activity,
  /** @type {(status: 'idle' | 'away') => string} */
  status: (status) => status,
  /** @type {(name: string) => string} */
  you: (name) => `${name} (you)`,
  /** @type {(count: number, activity?: string) => string} */
  others: (count, activity = 'viewing') => `${count} ${count === 1 ? 'other' : 'others'} ${activity}`,
  /** @type {(names: string[], count: number, activity: string) => string} */
  doing: (names, count, activity) => `${who(names, count)} ${count === 1 ? 'is' : 'are'} ${activity}`,
  /** @type {(names: string[]) => string} */
  joined: (names) => `${who(names, names.length)} joined`,
  /** @type {(names: string[]) => string} */
  left: (names) => `${who(names, names.length)} left`,
  /** @type {(names: string[], activity: string, place?: string) => string} */
  started: (names, activity, place) => `${who(names, names.length)} started ${activity}${place ? ` ${place}` : ''}`,
  /** @type {(count: number) => string} */
  here: (count) => `${count} ${count === 1 ? 'person' : 'people'} here`,
  /** @type {(count: number) => string} */
  more: (count) => `+${count} more, show everyone`,
  /** @type {() => string} */
  rosterFailed: () => 'The list could not be loaded',
  /** @type {(name: string) => string} */
  jumpTo: (name) => `Jump to ${name}`,
  /** @type {(name: string, presenting: boolean) => string} */
  following: (name, presenting) => (presenting ? `${name} is presenting` : `Following ${name}`),
  /** @type {() => string} */
  stopFollowing: () => 'Stop following',
  /** @type {(name: string, line: number, column: number, selected: number) => string} */
  caret: (name, line, column, selected) =>
    `${name} is at line ${line}, column ${column}${selected ? `, with ${selected} selected` : ''}`,
}

/** @typedef {typeof english} Labels */

export const labels = createStore(english)

/**
 * Replaces some of the labels, in every element on the page.
 * @param {Partial<Labels>} translated
 */
export function setLabels(translated) {
  labels.set({ ...labels.get(), ...translated })
}
