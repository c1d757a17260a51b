// One person's cursor: a pointer with a name while in view, and otherwise an arrow at the edge.

import { initials } from '../people.js'
import { h, icon, setText, stylesheet } from './dom.js'
import { paint } from './face.js'
import { labels } from './labels.js'
/** @import { Peer, Point } from '../types.js' */

const POINTER = 'M2.5 2.5 20 9.4l-7.3 3.3L9.4 20z'
const TIP = 'M24 12l-4.5 4v-8z'
/** From the edge to an arrow's centre, in pixels. */
const INSET = 26

export const cursorStyle = stylesheet(`
  .cursor, .arrow { position: absolute; top: 0; left: 0; will-change: transform }
  .cursor { pointer-events: none }
  .cursor svg {
    position: absolute; top: -2px; left: -2px; width: 22px; fill: var(--color);
    stroke: #fff; stroke-width: 1.75; stroke-linejoin: round; filter: drop-shadow(0 1px 1.5px #0005);
  }
  [part=name] {
    position: absolute; top: 16px; left: 13px; max-width: 14em; padding: 3px 8px; border-radius: 4px 10px 10px 10px;
    overflow: hidden; text-overflow: ellipsis; white-space: nowrap; box-shadow: 0 1px 3px #0003;
    background: var(--color); color: var(--on-color); font-size: 12px; font-weight: 600; line-height: 16px;
  }
  .arrow {
    display: grid; place-items: center; width: 28px; height: 28px; margin: -14px; border-radius: 50%; pointer-events: auto;
    background: var(--color); color: var(--on-color); box-shadow: 0 0 0 2px var(--presence-surface, Canvas), 0 2px 6px #0005;
    font-size: 12px; font-weight: 600;
  }
  .arrow svg { position: absolute; inset: -10px; width: 48px; fill: var(--color); pointer-events: none }
`)

/**
 * @typedef {object} Placed
 * @property {string} userId
 * @property {Peer} peer
 * @property {number} opacity
 * @property {Point} point In the document.
 * @property {Point} pixel In the overlay.
 * @property {{ width: number, height: number }} size The overlay's.
 */

/** @param {((point: Point) => void) | null} jump What an arrow does; with none there are no arrows. */
export function createCursorView(jump) {
  const name = h('span', { part: 'name' })
  const cursor = h('div', { class: 'cursor', part: 'cursor', 'aria-hidden': 'true' }, icon(POINTER), name)
  const [letters, tip] = [h('span'), icon(TIP)]
  const arrow = h('button', { class: 'arrow', part: 'arrow', hidden: '' }, tip, letters)
  const node = h('div', {}, cursor, arrow)
  /** @type {Placed | undefined} */
  let last
  arrow.onclick = () => last && jump?.(last.point)

  /** @param {Placed} placed */
  function update(placed) {
    const { peer, opacity, pixel, size } = placed
    if (peer !== last?.peer) {
      paint(node, peer)
      setText(name, peer.name)
      setText(letters, initials(peer.name))
      arrow.title = arrow.ariaLabel = labels.get().jumpTo(peer.name)
    }
    if (opacity !== last?.opacity) cursor.style.opacity = arrow.style.opacity = String(opacity)
    last = placed

    const inView = pixel.x >= 0 && pixel.y >= 0 && pixel.x <= size.width && pixel.y <= size.height
    cursor.toggleAttribute('hidden', !inView)
    arrow.toggleAttribute('hidden', inView || !jump)
    if (inView) cursor.style.transform = `translate(${pixel.x}px, ${pixel.y}px)`
    else if (jump) {
      // Where the line from the centre to the cursor meets the edge.
      const [midX, midY] = [size.width / 2, size.height / 2]
      const [dx, dy] = [pixel.x - midX, pixel.y - midY]
      const share = Math.min((midX - INSET) / Math.abs(dx), (midY - INSET) / Math.abs(dy))
      arrow.style.transform = `translate(${midX + dx * share}px, ${midY + dy * share}px)`
      tip.style.transform = `rotate(${Math.atan2(dy, dx)}rad)`
    }
  }

  return { node, update }
}
