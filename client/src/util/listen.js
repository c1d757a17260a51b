/** @import { Off } from '../types.js' */

/** @type {(...offs: (Off | undefined)[]) => Off} One function that runs all of these. */
export const combine =
  (...offs) =>
  () =>
    offs.forEach((off) => off?.())

/**
 * Listens in the capture phase, so that the page cannot stop the events. With no target, as in Node, it does nothing.
 * @param {EventTarget | undefined} target
 * @param {string} types Separated by spaces.
 * @param {(event: any) => void} run
 * @returns {Off}
 */
export function listen(target, types, run) {
  const options = { capture: true, passive: true }
  for (const type of types.split(' ')) target?.addEventListener(type, run, options)
  return () => types.split(' ').forEach((type) => target?.removeEventListener(type, run, options))
}
