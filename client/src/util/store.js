import { equal } from './equal.js'
/** @import { Off, Store } from '../types.js' */

/**
 * Calls the application's code. What it throws is rethrown later, so that it is reported and the client carries on.
 * @template T
 * @param {(value: T) => void} run
 * @param {T} value
 */
export function callListener(run, value) {
  try {
    run(value)
  } catch (error) {
    queueMicrotask(() => {
      throw error
    })
  }
}

/**
 * An event emitter for one kind of event.
 * @template T
 */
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
      for (const listener of [...listeners]) if (listeners.has(listener)) callListener(listener.run, value)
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
      callListener(run, value)
      return () => {
        off()
        if (changed.listeners.size) return
        stop?.()
        stop = undefined
      }
    },
  }
}
