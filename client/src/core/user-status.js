import { all, listen } from '../util/listen.js'
import { createStore } from '../util/store.js'
/** @import { Status, Store } from '../types.js' */

/**
 * My status: away while the tab is hidden, idle after a time without input, else active.
 * @param {number} idleAfter
 * @returns {Store<Status>}
 */
export function createAttention(idleAfter) {
  let timer = 0

  function notice() {
    clearTimeout(timer)
    status.set(document.hidden ? 'away' : 'active')
    if (!document.hidden && idleAfter < 2 ** 31) timer = setTimeout(() => status.set('idle'), idleAfter)
  }

  const status = createStore(/** @type {Status} */ ('active'), () => {
    if (!globalThis.document) return all()
    notice()
    return all(listen(window, 'pointermove pointerdown keydown input wheel visibilitychange', notice), () =>
      clearTimeout(timer),
    )
  })
  return status
}
