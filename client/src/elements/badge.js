import { byJoinTime } from '../core/people.js'
import { h, keyedList, setText, stylesheet } from './dom.js'
import { createFace, faceStyle } from './face.js'
import { PresenceView } from './view.js'

const style = stylesheet(`
  :host { --size: var(--presence-size, 24px); position: relative; display: inline-flex; align-items: center; gap: 0.5em; vertical-align: middle }
  .faces:empty, [part=label]:empty { display: none }
`)

/** `<presence-badge room viewing activity max>`: faces, and "3 others viewing". Empty while there is nobody. */
export class PresenceBadge extends PresenceView {
  static observedAttributes = ['room', 'viewing', 'activity', 'max']
  #faces = h('span', { class: 'faces', part: 'faces' })
  #label = h('span', { part: 'label' })
  #names = h('span', { class: 'visually-hidden' })
  #showFaces = keyedList(this.#faces, createFace)

  constructor() {
    super()
    this.build([faceStyle, style], this.#faces, this.#label, this.#names)
  }

  /** @protected */
  start() {
    const words = this.useLabels()
    const activity = this.getAttribute('activity') ?? undefined
    const people = this.useViewers({ activity, limit: this.readCount('max', 3) })
    if (!people) return
    const off = people.subscribe(({ count, viewers, state }) => {
      const listed = [...viewers].sort(byJoinTime)
      this.#showFaces(listed)
      setText(this.#label, count ? words.others(count, activity && words.activity(activity)) : '')
      this.#faces.title = listed.map(({ name }) => name).join(', ')
      setText(this.#names, this.#faces.title)
      Object.assign(this.dataset, { count, state })
    })
    this.onStop(off)
  }
}
