// A TCP proxy between a page and the server, which a test can break.

import { once } from 'node:events'
import { connect, createServer } from 'node:net'

export async function startProxy(serverUrl) {
  const pairs = new Set()
  /** All that pages have sent, as a list of chunks for each connection. */
  const uploads = []
  let down = false
  let port = new URL(serverUrl).port

  const listener = createServer({ noDelay: true }, (toPage) => {
    if (down) return toPage.destroy()
    const toServer = connect({ port, host: '127.0.0.1', noDelay: true })
    const pair = [toPage, toServer]
    pairs.add(pair)
    for (const end of pair) end.on('error', () => pair.forEach((each) => each.destroy()))
    toPage.on('close', () => pairs.delete(pair))
    toPage.pipe(toServer).pipe(toPage)
    const chunks = []
    uploads.push(chunks)
    toPage.on('data', (chunk) => chunks.push(chunk))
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
    routeTo: (url) => (port = new URL(url).port),
    /** Open connections carry nothing either way, and never end. */
    silence: () => pairs.forEach((pair) => pair.forEach((end) => end.unpipe())),
    /** What the page sends piles up, until the returned function is called. */
    stall() {
      const stalled = [...pairs]
      for (const [toPage] of stalled) toPage.unpipe()
      return () => stalled.forEach(([toPage, toServer]) => toPage.pipe(toServer))
    },
    /** Says to every page what the server would, as one text frame or a close frame. */
    inject(message) {
      const closing = typeof message === 'number'
      const payload = closing ? Buffer.of(message >> 8, message & 255) : Buffer.from(JSON.stringify(message))
      for (const [toPage, toServer] of pairs) {
        toPage.write(Buffer.concat([Buffer.of(closing ? 0x88 : 0x81, payload.length), payload]))
        if (closing) toServer.destroy()
        if (closing) toPage.end()
      }
    },
    /** The code of each close frame that a page has sent. */
    closeCodes: () => uploads.flatMap((chunks) => findCloseCode(Buffer.concat(chunks)) ?? []),
    stop() {
      drop()
      listener.close()
    },
  }
}

/** Reads what a browser sent on one WebSocket: the upgrade request, then masked frames of under 64 KB. */
function findCloseCode(bytes) {
  let frame = bytes.subarray(bytes.indexOf('\r\n\r\n') + 4)
  while (frame.length >= 8) {
    const shortLength = frame[1] & 127
    const [mask, length] = shortLength === 126 ? [4, frame.readUInt16BE(2)] : [2, shortLength]
    if (frame[0] === 0x88) return frame.readUInt16BE(mask + 4) ^ frame.readUInt16BE(mask)
    frame = frame.subarray(mask + 4 + length)
  }
}
