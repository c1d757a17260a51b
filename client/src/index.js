// The `presenced` import. It has no dependencies, and nothing runs until a room is joined or watched.
//
//   core/      the client, its rooms and watches, and their sockets
//   cursors/   pointers, carets and viewports: sharing mine, and animating or following the others'
//   elements/  the custom elements, which only `presenced/elements` loads
//   util/      stores, equality and DOM listeners, which know nothing of presence

export * from './types.js'
export { initials, textColor } from './core/appearance.js'
export { createClient } from './core/client.js'
export { fitCamera } from './cursors/camera.js'
export { trackCaret } from './cursors/caret.js'
export { trackPointer } from './cursors/pointer.js'
