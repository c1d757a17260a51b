import { combine, listen } from '../util/listen.js'
import { createStore } from '../util/store.js'
/** @import { Status, Store } from '../types.js' */

/**
 * My status: away while the tab is hidden, idle after a time without input, else active.
 * @param {number} idleAfter
 * @returns {Store<Status>}
 */
export function createUserStatus(idleAfter) {
  let timer = 0

  function handleInput() {
    clearTimeout(timer)
    status.set(document.hidden ? 'away' : 'active')
    // A longer delay overflows `setTimeout`, which then fires at once.
    if (!document.hidden && idleAfter < 2 ** 31) timer = setTimeout(() => status.set('idle'), idleAfter)
  }

  const status = createStore(/** @type {Status} */ ('active'), () => {
    if (!globalThis.document) return combine()
    handleInput()
    const stopListening = listen(window, 'pointermove pointerdown keydown input wheel visibilitychange', handleInput)
    return combine(stopListening, () => clearTimeout(timer))
  })
  return status
}
