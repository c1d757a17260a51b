// The core: no dependencies, and nothing runs until a room is joined or watched.
//
//   client.js     rooms and watches of one person    socket.js     a connection that keeps coming back
//   room.js       one joined room                    outbox.js     what I send, and when
//   members.js    the room as the server told it     people.js     connections grouped into people
//   watch.js      viewers of rooms not joined        follow.js     following somebody's view
//   cursors.js    the animation loop                 smoothing.js  where a cursor is drawn
//   attention.js  active, idle or away               pointer.js, caret.js  from DOM events to presence

export * from './types.js'
export { createClient } from './client.js'
export { initials, textColor } from './people.js'
export { trackPointer, fitCamera } from './pointer.js'
export { trackCaret } from './caret.js'
