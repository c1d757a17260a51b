// One person's cursor: a pointer with a name while in view, and otherwise an arrow at the edge.

import { initials } from '../core/appearance.js'
import { h, icon, setText, stylesheet } from './dom.js'
import { applyColor } from './face.js'
import { labels } from './labels.js'
/** @import { Peer, Point } from '../types.js' */

const POINTER = 'M2.5 2.5 20 9.4l-7.3 3.3L9.4 20z'
const TIP = 'M24 12l-4.5 4v-8z'
/** From the edge to an arrow's centre, in pixels. */
const INSET = 26
const SPACING = 32

export const cursorStyle = stylesheet(`
  .cursor, .arrow { position: absolute; top: 0; left: 0; will-change: transform }
  .cursor { pointer-events: none }
  .cursor svg {
    position: absolute; top: -2px; left: -2px; width: 26px; fill: var(--color);
    stroke: #fff; stroke-width: 1.5; stroke-linejoin: round; filter: drop-shadow(0 1px 1.5px #0005);
  }
  [part=name] {
    position: absolute; top: 18px; left: 15px; max-width: 14em; padding: 3px 8px; border-radius: 4px 10px 10px 10px;
    overflow: hidden; text-overflow: ellipsis; white-space: nowrap; box-shadow: 0 1px 3px #0003;
    background: var(--color); color: var(--on-color); font-size: 12px; font-weight: 600; line-height: 16px;
  }
  .arrow {
    z-index: 1; display: grid; place-items: center; width: 28px; height: 28px; margin: -14px; border-radius: 50%; pointer-events: auto;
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
 * @property {Point[]} arrows Those placed so far in this frame.
 */

/** @param {((point: Point) => void) | null} jump What an arrow does; with none there are no arrows. */
export function createCursorView(jump) {
  const name = h('span', { part: 'name' })
  const cursor = h('div', { class: 'cursor', part: 'cursor', 'aria-hidden': 'true' }, icon(POINTER), name)
  const tip = icon(TIP)
  const arrow = h('button', { class: 'arrow', part: 'arrow', hidden: '' }, tip)
  const node = h('div', {}, cursor, arrow)
  /** @type {Placed | undefined} */
  let last
  arrow.onclick = () => last && jump?.(last.point)

  /** @param {Placed} placed */
  function update(placed) {
    const { peer, opacity, pixel, size } = placed
    if (peer !== last?.peer) {
      applyColor(node, peer)
      setText(name, peer.name)
      arrow.dataset.initials = initials(peer.name)
      arrow.title = labels.get().jumpTo(peer.name)
      arrow.ariaLabel = arrow.title
    }
    if (opacity !== last?.opacity) for (const { style } of [cursor, arrow]) style.opacity = String(opacity)
    last = placed

    const inView = pixel.x >= 0 && pixel.y >= 0 && pixel.x <= size.width && pixel.y <= size.height
    cursor.toggleAttribute('hidden', !inView)
    arrow.toggleAttribute('hidden', inView || !jump)
    if (inView) moveTo(cursor, pixel)
    else if (jump) {
      moveTo(arrow, placeArrow(placed))
      tip.style.transform = `rotate(${Math.atan2(pixel.y - size.height / 2, pixel.x - size.width / 2)}rad)`
    }
  }

  return { node, update }
}

/**
 * Whole device pixels keep the text sharp.
 * @param {HTMLElement} node
 * @param {Point} point
 */
function moveTo(node, { x, y }) {
  const ratio = devicePixelRatio
  node.style.transform = `translate(${Math.round(x * ratio) / ratio}px, ${Math.round(y * ratio) / ratio}px)`
}

/**
 * Where the line from the centre to a cursor meets the edge, or the nearest free place along that edge.
 * @param {Placed} placed
 */
function placeArrow({ pixel, size, arrows }) {
  const [midX, midY] = [size.width / 2, size.height / 2]
  const [dx, dy] = [pixel.x - midX, pixel.y - midY]
  const [toSide, toTop] = [(midX - INSET) / Math.abs(dx), (midY - INSET) / Math.abs(dy)]
  const best = { x: midX + dx * Math.min(toSide, toTop), y: midY + dy * Math.min(toSide, toTop) }
  const [along, length] = toSide < toTop ? ['y', size.height] : ['x', size.width]
  const from = along === 'y' ? best.y : best.x

  const places = [0, 1, -1, 2, -2, 3, -3, 4, -4]
    .map((step) => from + step * SPACING)
    .filter((at) => at >= INSET && at <= length - INSET)
    .map((at) => ({ ...best, [along]: at }))
  const place =
    places.find(({ x, y }) => arrows.every((other) => Math.hypot(other.x - x, other.y - y) > SPACING - 8)) ?? best
  arrows.push(place)
  return place
}
