import { byJoinTime, toViewer } from '../core/people.js'
import { announce } from './announcer.js'
import { h, keyedList, setText, stylesheet } from './dom.js'
import { createFace, details, faceStyle } from './face.js'
import { labels } from './labels.js'
import { PresenceView } from './view.js'
/** @import { Room, Viewer } from '../types.js' */

const style = stylesheet(`
  :host { --size: var(--presence-size, 32px); position: relative; display: inline-flex; align-items: center; vertical-align: middle }
  .faces > button { display: inline-flex; border-radius: 50%; transition: translate 120ms }
  .faces > button:is(:hover, :focus-visible, [aria-pressed=true]) { z-index: 1; translate: 0 -2px }
  [aria-pressed=true] .face { outline: 2px solid var(--color); outline-offset: 2px }
  [part=more] {
    --color: color-mix(in srgb, CanvasText 12%, Canvas); --on-color: CanvasText;
    width: auto; min-width: var(--size); padding: 0 0.6em; border-radius: var(--size); font-size: calc(var(--size) * 0.38);
  }
  [popover] {
    --size: 28px; inset: auto; width: min(300px, 100vw - 16px); margin: 0; padding: 6px; overflow: auto;
    border: 1px solid color-mix(in srgb, CanvasText 15%, Canvas); border-radius: 12px; box-shadow: 0 12px 32px #0003;
    background: var(--presence-surface, Canvas); color: CanvasText; font-size: 14px; line-height: 1.3;
  }
  [popover] p { margin: 6px 8px; font-weight: 600 }
  [popover] button { display: flex; align-items: center; gap: 10px; width: 100%; padding: 6px 8px; border-radius: 8px; outline-offset: -2px }
  [popover] button:hover { background: color-mix(in srgb, CanvasText 7%, transparent) }
  [popover] button > :last-child { min-width: 0; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
  small { display: block; opacity: 0.75 }
`)

/**
 * `<presence-avatars max announce>`: me and the others as buttons, and "+287" for the full list.
 * A click on somebody else sends `presence-select`, on which a `<presence-cursors>` follows them.
 */
export class PresenceAvatars extends PresenceView {
  static observedAttributes = ['max', 'announce']
  #faces = h('span', { class: 'faces', part: 'faces' })
  #more = h('button', { class: 'face', part: 'more', popovertarget: 'roster', hidden: '' })
  #heading = h('p', { id: 'heading' })
  #everyone = h('div')
  #roster = h(
    'div',
    { id: 'roster', part: 'roster', popover: '', role: 'group', 'aria-labelledby': 'heading' },
    this.#heading,
    this.#everyone,
  )
  #region = h('span', { class: 'visually-hidden', role: 'status', 'aria-live': 'polite' })
  #showFaces = keyedList(this.#faces, () => this.#createButton(false))
  #showEveryone = keyedList(this.#everyone, () => this.#createButton(true))
  /** @type {Room | null} */
  #room = null
  /** Counts the list's openings and closings, so that a roster that arrives after one is dropped. */
  #toggles = 0

  constructor() {
    super()
    this.build([faceStyle, style], this.#faces, this.#more, this.#roster, this.#region)
    this.#roster.addEventListener('beforetoggle', ({ newState }) => {
      this.#toggles++
      if (newState === 'open') this.#openRoster()
      else this.#showEveryone([])
    })
  }

  /** @protected */
  start() {
    const words = this.useLabels()
    const room = this.useRoom()
    this.#room = room
    if (!room) return
    const people = room.viewers({ limit: Math.max(0, this.readCount('max', 5) - 1) })

    const render = () => {
      const me = room.self.get()
      const { viewers, more, count } = people.get()
      this.#showFaces([...(me ? [toViewer([me])] : []), ...[...viewers].sort(byJoinTime)])
      setText(this.#more, `+${more}`)
      setText(this.#heading, words.here(count + 1))
      this.#more.hidden = !more
      this.#more.ariaLabel = words.more(more)
    }
    this.onStop(people.subscribe(render), room.self.subscribe(render), room.following.subscribe(render))
    if (this.hasAttribute('announce')) this.onStop(announce(room, this.#region))
  }

  async #openRoster() {
    const toggles = this.#toggles
    const { top, bottom, right } = this.#more.getBoundingClientRect()
    const below = top < innerHeight / 2
    Object.assign(this.#roster.style, {
      left: `max(8px, ${right - 300}px)`,
      top: below ? `${bottom + 8}px` : '',
      bottom: below ? '' : `${innerHeight - top + 8}px`,
      maxHeight: `min(420px, ${(below ? innerHeight - bottom : top) - 16}px)`,
    })

    try {
      const everyone = []
      for await (const person of this.#room?.roster() ?? []) everyone.push(person)
      if (toggles === this.#toggles) this.#showEveryone(everyone)
    } catch {
      setText(this.#heading, labels.get().rosterFailed())
    }
  }

  /** @param {boolean} captioned */
  #createButton(captioned) {
    const face = createFace()
    const [name, doing] = [h('span'), h('small')]
    const node = h('button', { part: captioned ? 'person' : 'avatar' }, face.node)
    if (captioned) node.append(h('span', {}, name, doing))

    /** @param {Viewer} person */
    const update = (person) => {
      const isMe = person.userId === this.#room?.self.get()?.userId
      face.update(person)
      setText(name, isMe ? labels.get().you(person.name) : person.name)
      setText(doing, details(person))
      node.title = [name.textContent, doing.textContent].filter(Boolean).join(', ')
      node.ariaLabel = node.title
      node.ariaPressed = isMe ? null : String(this.#room?.following.get()?.userId === person.userId)
      node.onclick = () => {
        if (captioned) this.#roster.hidePopover()
        if (!isMe)
          this.dispatchEvent(new CustomEvent('presence-select', { detail: person, bubbles: true, composed: true }))
      }
    }
    return { node, update }
  }
}
