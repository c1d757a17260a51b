// A network between a page and the server that a test can break.

import { once } from 'node:events'
import { connect, createServer } from 'node:net'

export async function startLink(serverUrl) {
  const pairs = new Set()
  let [down, port] = [false, new URL(serverUrl).port]

  const listener = createServer({ noDelay: true }, (near) => {
    if (down) return near.destroy()
    const far = connect({ port, host: '127.0.0.1', noDelay: true })
    const pair = [near, far]
    pairs.add(pair)
    for (const end of pair) end.on('error', () => pair.forEach((each) => each.destroy()))
    near.on('close', () => pairs.delete(pair))
    near.pipe(far).pipe(near)
  })
  await once(listener.listen(0, '127.0.0.1'), 'listening')

  const drop = () => pairs.forEach((pair) => pair.forEach((end) => end.destroy()))
  return {
    url: `http://127.0.0.1:${listener.address().port}`,
    /** Resets every connection, and refuses new ones until `restore`. */
    cut() {
      down = true
      drop()
    },
    restore: () => (down = false),
    /** New connections go to another server. */
    leadTo: (url) => (port = new URL(url).port),
    /** Open connections carry nothing either way, and never end. */
    silence: () => pairs.forEach((pair) => pair.forEach((end) => end.unpipe())),
    /** What the page sends piles up, until the returned function is called. */
    clog() {
      const clogged = [...pairs]
      for (const [near] of clogged) near.unpipe()
      return () => clogged.forEach(([near, far]) => near.pipe(far))
    },
    /** Says to every page what the server would, as one text frame or a close frame. */
    inject(message) {
      const closing = typeof message === 'number'
      const payload = closing ? Buffer.of(message >> 8, message & 255) : Buffer.from(JSON.stringify(message))
      for (const [near, far] of pairs) {
        near.write(Buffer.concat([Buffer.of(closing ? 0x88 : 0x81, payload.length), payload]))
        if (closing) far.destroy()
        if (closing) near.end()
      }
    },
    stop() {
      drop()
      listener.close()
    },
  }
}
