import { combine, listen } from '../util/listen.js'
import { h, setText } from './dom.js'
import { PresenceView } from './view.js'
/** @import { Room } from '../types.js' */

/**
 * `<presence-activity name for room viewing clear-after>`: shows "Ben is replying".
 * With `for`, it also says so of me while I write in that field.
 */
export class PresenceActivity extends PresenceView {
  static observedAttributes = ['name', 'for', 'room', 'viewing', 'clear-after']
  #label = h('span', { part: 'label' })

  constructor() {
    super()
    this.build([], this.#label)
  }

  /** @protected */
  start() {
    const words = this.useLabels()
    const activity = this.getAttribute('name') ?? 'typing'
    const people = this.useViewers({ activity, limit: 2 })
    if (!people) return
    const off = people.subscribe(({ count, viewers, state }) => {
      const names = viewers.map(({ name }) => name)
      setText(this.#label, count ? words.doing(names, count, words.activity(activity)) : '')
      Object.assign(this.dataset, { count, state })
    })
    this.onStop(off)

    const field = this.findTarget()
    const room = field && this.useRoom()
    if (room) this.onStop(reportWriting(room, field, activity, this.readCount('clear-after', 0) || undefined))
  }
}

/**
 * @param {Room} room
 * @param {HTMLElement} field
 * @param {string} activity
 * @param {number} [clearAfter]
 */
function reportWriting(room, field, activity, clearAfter) {
  let writing = false

  /** @param {boolean} now */
  function report(now) {
    if (now || writing) room.setActivity(now ? activity : null, { clearAfter })
    writing = now
  }

  return combine(
    listen(field, 'input', () => report(Boolean('value' in field ? field.value : field.textContent))),
    listen(field, 'blur', () => report(false)),
    listen(field.closest('form') ?? undefined, 'submit reset', () => report(false)),
    () => report(false),
  )
}
