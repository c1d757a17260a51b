import { trackCaret } from '../cursors/caret.js'
import { listen } from '../util/listen.js'
import { h, keyedList, setText, stylesheet } from './dom.js'
import { applyColor } from './face.js'
import { labels } from './labels.js'
import { PresenceView } from './view.js'
/** @import { Peer } from '../types.js' */

/** The styles that an invisible copy of the text needs, to wrap exactly as the field does. */
const LAYOUT =
  `font-family font-size font-weight font-style font-stretch font-feature-settings line-height letter-spacing
  word-spacing text-align text-indent text-transform tab-size direction padding-top padding-right padding-bottom
  padding-left overflow-wrap word-break`.split(/\s+/)

const style = stylesheet(`
  :host { position: absolute; pointer-events: none; clip-path: inset(-14px -1px 0) }
  .layer, .copy { position: absolute; inset: 0 }
  .layer > div, .copy { padding: inherit }
  .copy { visibility: hidden }
  .copy span { visibility: visible }
  [part=selection] { background: color-mix(in srgb, var(--color) 25%, transparent); color: transparent }
  [part=caret] { position: relative; box-shadow: 0 0 0 1px var(--color) }
  [part=caret]::before { content: '\\2060' }
  [part=name] {
    position: absolute; bottom: 100%; left: -1px; max-width: 12em; padding: 0 5px; border-radius: 4px 4px 4px 0;
    overflow: hidden; text-overflow: ellipsis; white-space: nowrap; text-indent: 0; letter-spacing: 0;
    background: var(--color); color: var(--on-color); font-size: 10px; font-weight: 600; line-height: 14px;
  }
  .flipped [part=name] { left: auto; right: -1px; border-radius: 4px 4px 0 4px }
`)

/** @typedef {{ userId: string, peer: Peer, text: string, start: number, end: number }} Caret */

/**
 * `<presence-carets for>`: shares my caret in an input or textarea, and draws the others', each with a
 * sentence for screen readers. Place it next to the field.
 */
export class PresenceCarets extends PresenceView {
  static observedAttributes = ['for']
  #layer = h('div', { class: 'layer' })
  #show = keyedList(this.#layer, createCaretView)
  #draw = () => {}

  constructor() {
    super()
    this.build([style], this.#layer)
  }

  /** Draws again. Call it after setting the field's `value`, which fires no event. */
  refresh() {
    this.#draw()
  }

  /** @protected */
  start() {
    this.useLabels()
    const room = this.useRoom()
    if (!room) return
    const field = this.findTarget()
    if (!(field instanceof HTMLTextAreaElement || field instanceof HTMLInputElement)) {
      throw new Error('<presence-carets> needs for="the id of an input or textarea"')
    }

    const draw = () => {
      const me = room.self.get()?.userId
      const carets = room.others.get().flatMap((peer) => (peer.userId === me ? [] : readCaret(peer, field)))
      if (carets.length) this.#alignWith(field)
      this.#show([...new Map(carets.map((caret) => [caret.userId, caret])).values()])
    }
    this.#draw = draw
    const resizes = new ResizeObserver(draw)
    resizes.observe(field)
    this.onStop(
      trackCaret(room, field),
      room.others.subscribe(draw),
      listen(field, 'input scroll', draw),
      () => resizes.disconnect(),
      () => this.#show([]),
    )
  }

  /** @param {HTMLInputElement | HTMLTextAreaElement} field */
  #alignWith(field) {
    const computed = getComputedStyle(field)
    const copied = LAYOUT.map((name) => [name, computed.getPropertyValue(name)])
    Object.assign(this.style, {
      left: `${field.offsetLeft + field.clientLeft}px`,
      top: `${field.offsetTop + field.clientTop}px`,
      width: `${field.clientWidth}px`,
      height: `${field.clientHeight}px`,
    })
    Object.assign(this.#layer.style, {
      translate: `${-field.scrollLeft}px ${-field.scrollTop}px`,
      whiteSpace: field instanceof HTMLInputElement ? 'pre' : 'pre-wrap',
    })
    for (const [name, value] of copied) this.#layer.style.setProperty(name, value)
  }
}

/**
 * @param {Peer} peer
 * @param {HTMLInputElement | HTMLTextAreaElement} input
 * @returns {Caret[]}
 */
function readCaret(peer, { id, value: text }) {
  const { field, start, end } = /** @type {any} */ (peer.selection ?? {})
  if (field !== id || !Number.isInteger(start) || !Number.isInteger(end)) return []
  const [from, to] = [start, end].map((at) => Math.max(0, Math.min(at, text.length))).sort((a, b) => a - b)
  return [{ userId: peer.userId, peer, text, start: from, end: to }]
}

function createCaretView() {
  const [before, after] = [new Text(), new Text()]
  const [selected, name] = [h('span', { part: 'selection' }), h('span', { part: 'name' })]
  const caret = h('span', { part: 'caret' }, name)
  const copy = h('div', { class: 'copy', 'aria-hidden': 'true' }, before, selected, caret, after)
  const sentence = h('p', { class: 'visually-hidden' })
  const node = h('div', {}, copy, sentence)

  /** @param {Caret} caret */
  function update({ peer, text, start, end }) {
    applyColor(node, peer)
    setText(before, text.slice(0, start))
    setText(selected, text.slice(start, end))
    setText(after, text.slice(end))
    setText(name, peer.name)
    const lines = text.slice(0, start).split('\n')
    setText(sentence, labels.get().caret(peer.name, lines.length, lines[lines.length - 1].length + 1, end - start))
    // Measured once the node is in place: near the right edge the name points the other way.
    queueMicrotask(() => copy.classList.toggle('flipped', caret.offsetLeft + name.offsetWidth > copy.clientWidth))
  }

  return { node, update }
}
