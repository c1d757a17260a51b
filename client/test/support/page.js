// Functions that run inside a test's page.

/** Records, in `seen`, every socket with what it sent, and the number of animation frames. */
export function record() {
  window.seen = { sockets: [], frames: 0, log: [] }
  const nativeFrame = requestAnimationFrame
  window.requestAnimationFrame = (run) =>
    nativeFrame((now) => {
      seen.frames++
      run(now)
    })
  window.WebSocket = class extends WebSocket {
    sent = []
    at = performance.now()
    constructor(url) {
      super(url)
      seen.sockets.push(this)
    }
    send(text) {
      this.sent.push({ message: JSON.parse(text), at: performance.now() })
      super.send(text)
    }
  }
}

/** Leaves the core, a client and, given an id, a joined room on `window`. */
export async function connect({ modules, id, initial, tokenUrl, ...options }) {
  window.presenced = await import(`${modules}/client/index.js`)
  async function getToken(request) {
    const response = await fetch(tokenUrl, { method: 'POST', body: JSON.stringify(request) })
    return response.status === 403 ? null : (await response.json()).token
  }
  window.client = presenced.createClient({ ...options, getToken: tokenUrl ? getToken : undefined })
  if (!id) return
  window.room = client.join(id, initial)
  room.on('error', ({ code }) => seen.log.push(`error ${code}`))
  room.on('join', ({ name }) => seen.log.push(`join ${name}`))
  room.on('leave', ({ name }) => seen.log.push(`leave ${name}`))
  await new Promise((resolve) => room.status.subscribe((status) => status !== 'connecting' && resolve()))
}
