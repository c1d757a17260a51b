// The document. Each section is a `viewing` value, and its badges are filters on the one room.

import { sections } from './content.js'
import { fromTemplate } from './template.js'

export function showDocument(parent) {
  const page = parent.appendChild(fromTemplate('document-page'))
  const room = page.joined.get()

  for (const { id, title, text } of sections) {
    const [section, row] = [fromTemplate('section'), fromTemplate('outline-row')]
    const field = Object.assign(section.querySelector('textarea'), { id, value: text })
    const carets = section.querySelector('presence-carets')
    Object.assign(section.querySelector('label'), { htmlFor: id, textContent: title })
    Object.assign(row.querySelector('button'), { textContent: title, onclick: () => field.focus() })
    for (const part of [section, row]) part.querySelector('presence-badge').setAttribute('viewing', title)
    carets.setAttribute('for', id)

    field.onfocus = () => room.updatePresence({ viewing: title, activity: 'editing' })
    field.onblur = () => room.setActivity(null)

    // Presence is not a document store. Relaying the text only keeps carets meaningful in a demo.
    field.oninput = () => room.broadcast(id, field.value)
    room.on('event', ({ name, data }) => {
      if (name !== id || typeof data !== 'string') return
      const { selectionStart, selectionEnd } = field
      field.value = data.slice(0, field.maxLength)
      field.setSelectionRange(selectionStart, selectionEnd)
      carets.refresh()
    })

    page.querySelector('article').append(section)
    page.querySelector('.outline ul').append(row)
  }
}
