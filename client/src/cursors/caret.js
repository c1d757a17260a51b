import { all, listen } from '../util/listen.js'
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
    // The selection may be another field's by now, so only a caret of ours is cleared.
    if (focused || shared) room.updatePresence({ selection })
    shared = focused
  }

  const refresh = () => share(input.matches(':focus'))
  refresh()
  return all(
    listen(input, 'focus input', refresh),
    listen(document, 'selectionchange', refresh),
    listen(input, 'blur', () => share(false)),
    () => share(false),
  )
}
