import { combine, listen } from '../util/listen.js'
/** @import { Off, Room } from '../types.js' */

/**
 * Shares a text field's caret as `selection: { field, start, end }`, only while the field has focus.
 * @param {Room} room
 * @param {HTMLInputElement | HTMLTextAreaElement} input Its `id` names the field.
 * @returns {Off}
 */
export function trackCaret(room, input) {
  let shared = false

  /** @param {boolean} focused */
  function share(focused) {
    const selection = focused ? { field: input.id, start: input.selectionStart, end: input.selectionEnd } : null
    // Another field may have set `selection` since, so it is cleared only if this one set it last.
    if (focused || shared) room.updatePresence({ selection })
    shared = focused
  }

  const refresh = () => share(input.matches(':focus'))
  refresh()
  return combine(
    listen(input, 'focus input', refresh),
    listen(document, 'selectionchange', refresh),
    listen(input, 'blur', () => share(false)),
    () => share(false),
  )
}
