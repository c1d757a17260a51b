// A person's face: a picture or initials on their colour, dimmed when idle and badged when away.

import { initials, textColor } from '../core/appearance.js'
import { h, icon, stylesheet } from './dom.js'
import { labels } from './labels.js'
/** @import { Profile } from '../types.js' */

const MOON = 'M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z'

export const faceStyle = stylesheet(`
  .faces { display: inline-flex; align-items: center }
  .faces > * + *, .faces + .face { margin-inline-start: calc(var(--size) * -0.1) }
  .face {
    position: relative; display: inline-grid; place-items: center; flex: none;
    width: var(--size); height: var(--size); border-radius: 50%;
    background: var(--color); color: var(--on-color); box-shadow: 0 0 0 2px var(--presence-surface, Canvas);
    font-size: calc(var(--size) * 0.42); font-weight: 600; line-height: 1; user-select: none;
  }
  .face img { position: absolute; inset: 0; width: 100%; height: 100%; border-radius: 50%; object-fit: cover }
  .face:is([data-status=idle], [data-status=away]) {
    background: color-mix(in srgb, var(--color) 22%, Canvas); color: CanvasText;
    border: 1.5px dashed color-mix(in srgb, var(--color) 70%, CanvasText);
  }
  .face:is([data-status=idle], [data-status=away]) img { opacity: 0.45 }
  .face svg {
    display: none; position: absolute; inset: auto auto -14% -14%; width: 50%; height: 50%; padding: 1.5px;
    border-radius: 50%; background: CanvasText; fill: Canvas;
  }
  .face[data-status=away] svg { display: block }
`)

/**
 * Gives a node a person's colour, and a text colour that reads on it.
 * @param {HTMLElement} node
 * @param {Profile} person
 */
export function applyColor(node, { color }) {
  node.style.setProperty('--color', color)
  node.style.setProperty('--on-color', textColor(color))
}

export function createFace() {
  const picture = h('img', { alt: '', referrerpolicy: 'no-referrer', hidden: '' })
  picture.onload = () => (picture.hidden = false)
  picture.onerror = () => (picture.hidden = true)
  const node = h('span', { class: 'face', part: 'face', 'aria-hidden': 'true' }, picture, icon(MOON))
  /** @type {string | undefined} */
  let name

  /** @param {Profile} person */
  function update(person) {
    applyColor(node, person)
    if (name !== person.name) node.dataset.initials = initials(person.name)
    name = person.name
    // A reconnect is usually over in a moment, and showing it would be a flicker.
    if (person.status !== 'reconnecting') node.dataset.status = person.status
    if (!person.avatar) {
      picture.hidden = true
      picture.removeAttribute('src')
    } else if (picture.getAttribute('src') !== person.avatar) picture.src = person.avatar
  }

  return { node, update }
}

/**
 * "editing, Pricing": what a person does, in words.
 * @param {Profile} person
 */
export function details({ status, activity, viewing }) {
  const words = labels.get()
  const absent = status === 'idle' || status === 'away'
  return [absent && words.status(status), activity && words.activity(activity), viewing && words.place(viewing)]
    .filter(Boolean)
    .join(', ')
}
