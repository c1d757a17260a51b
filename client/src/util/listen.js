/** @import { Off } from '../types.js' */

/** @type {(...offs: (Off | undefined)[]) => Off} */
export const all =
  (...offs) =>
  () =>
    offs.forEach((off) => off?.())

/**
 * Listens to DOM events before the page can stop them. Outside a browser there is no target, and nothing to hear.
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
