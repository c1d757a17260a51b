/** @import { Off, Store } from './types.js' */

/**
 * Whether two JSON values are the same.
 * @param {any} a
 * @param {any} b
 * @returns {boolean}
 */
export function equal(a, b) {
  if (Object.is(a, b)) return true
  if (!a || !b || typeof a !== 'object' || Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false
  if (!Array.isArray(a) && Object.getPrototypeOf(a) !== Object.prototype) return false
  const keys = Object.keys(a)
  return keys.length === Object.keys(b).length && keys.every((key) => key in b && equal(a[key], b[key]))
}

/**
 * Runs the application's code, so that its failure is reported and stops nothing of ours.
 * @template T
 * @param {(value: T) => void} run
 * @param {T} value
 */
export function notify(run, value) {
  try {
    run(value)
  } catch (error) {
    queueMicrotask(() => {
      throw error
    })
  }
}

/** @template T */
export function createSignal() {
  /** @type {Set<{ run: (value: T) => void }>} */
  const listeners = new Set()
  return {
    listeners,
    /** @type {(run: (value: T) => void) => Off} */
    on(run) {
      const listener = { run }
      listeners.add(listener)
      return () => void listeners.delete(listener)
    },
    /** @param {T} value */
    emit(value) {
      for (const listener of [...listeners]) if (listeners.has(listener)) notify(listener.run, value)
    },
  }
}

/**
 * A store that ignores a value equal to the one it has.
 * @template T
 * @param {T} value
 * @param {() => Off} [start] Runs with the first subscriber; what it returns runs after the last.
 * @returns {Store<T> & { set(next: T): void }}
 */
export function createStore(value, start) {
  const changed = createSignal()
  /** @type {Off | undefined} */
  let stop
  return {
    get: () => value,
    set(next) {
      if (equal(value, next)) return
      value = next
      changed.emit(null)
    },
    subscribe(run) {
      stop ??= start?.()
      const off = changed.on(() => run(value))
      notify(run, value)
      return () => {
        off()
        if (changed.listeners.size) return
        stop?.()
        stop = undefined
      }
    },
  }
}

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
