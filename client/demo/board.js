// The whiteboard. <presence-cursors> does cursors, arrows and following; the page owns the camera and selections.

import { fitCamera, textColor } from '../client/index.js'
import { frames, HOME, NOTE } from './content.js'
import { onPanAndZoom } from './gestures.js'
import { create, fromTemplate } from './template.js'

export function showBoard(parent) {
  const page = parent.appendChild(fromTemplate('board-page'))
  const [canvas, world, cursors] = ['#canvas', '#world', 'presence-cursors'].map((name) => page.querySelector(name))
  const size = () => ({ width: canvas.clientWidth, height: canvas.clientHeight })
  const notes = drawFrames(world)

  function setCamera(camera) {
    cursors.camera = camera
    const { x, y, zoom } = camera
    world.style.transform = `scale(${zoom}) translate(${-x}px, ${-y}px)`
    canvas.style.backgroundSize = `${28 * zoom}px ${28 * zoom}px`
    canvas.style.backgroundPosition = `${-x * zoom}px ${-y * zoom}px`
    page.querySelector('#zoom-fit').textContent = `${Math.round(zoom * 100)}%`
  }

  /** Pans by pixels, and zooms about a pixel that stays where it is. */
  function move({ dx = 0, dy = 0, scale = 1, about = { x: size().width / 2, y: size().height / 2 } }) {
    const { x, y, zoom } = cursors.camera
    const next = Math.min(4, Math.max(0.2, zoom * scale))
    setCamera({
      x: x + (about.x - dx) / zoom - about.x / next,
      y: y + (about.y - dy) / zoom - about.y / next,
      zoom: next,
    })
  }

  function zoomToFit() {
    const view = size().width > 700 ? HOME : { x: -20, y: 0, width: 520, height: 520 }
    setCamera(fitCamera(view, size()))
  }

  zoomToFit()
  onPanAndZoom(canvas, move)
  cursors.addEventListener('presence-camera', ({ detail }) => setCamera(detail))
  page.querySelector('#zoom-in').onclick = () => move({ scale: 1.25 })
  page.querySelector('#zoom-out').onclick = () => move({ scale: 0.8 })
  page.querySelector('#zoom-fit').onclick = zoomToFit
  page.querySelector('#smoothing').onchange = ({ target }) => cursors.setAttribute('smoothing', target.value)
  for (const box of page.querySelectorAll('[data-hides]')) {
    box.onchange = () => cursors.toggleAttribute(box.dataset.hides, !box.checked)
  }

  // Tabbing to a note that is off screen brings it into view.
  world.addEventListener('focusin', ({ target }) => {
    const [note, view] = [target, canvas].map((node) => node.getBoundingClientRect())
    const inView =
      note.left >= view.left && note.right <= view.right && note.top >= view.top && note.bottom <= view.bottom
    if (inView || !target.matches(':focus-visible')) return
    move({
      dx: (view.left + view.right - note.left - note.right) / 2,
      dy: (view.top + view.bottom - note.top - note.bottom) / 2,
    })
  })

  shareSelections(page.joined.get(), canvas, notes)
}

function drawFrames(world) {
  const place = (node, { x, y, width, height }) => {
    Object.assign(node.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` })
    return world.appendChild(node)
  }
  const notes = new Map()
  for (const frame of frames) {
    const title = create('h2', { textContent: frame.title })
    title.append(create('span', { textContent: frame.notes.length }))
    place(create('div', { className: 'frame' }), frame).append(title)
    for (const note of frame.notes) {
      const node = create('button', { className: `note ${note.tint}`, textContent: note.text, value: note.id })
      node.append(create('span', { className: 'selected-by' }))
      node.style.rotate = `${note.tilt}deg`
      notes.set(note.id, place(node, { ...note, ...NOTE }))
    }
  }
  return notes
}

function shareSelections(room, canvas, notes) {
  canvas.addEventListener('click', ({ target }) => {
    room.updatePresence({ selection: target.closest('.note:not([aria-pressed=true])')?.value ?? null })
  })

  function draw() {
    const me = room.self.get()
    for (const [id, node] of notes) {
      const mine = me?.selection === id
      const selecting = [...(mine ? [me] : []), ...room.others.get().filter(({ selection }) => selection === id)]
      const [first] = selecting
      node.ariaPressed = String(mine)
      node.classList.toggle('selected', Boolean(first))
      node.lastChild.textContent = first
        ? `${mine ? 'You' : first.name}${selecting[1] ? ` +${selecting.length - 1}` : ''}`
        : ''
      if (!first) continue
      node.style.setProperty('--selected-by', first.color)
      node.style.setProperty('--on-selected-by', textColor(first.color))
    }
  }
  room.self.subscribe(draw)
  room.others.subscribe(draw)
}
