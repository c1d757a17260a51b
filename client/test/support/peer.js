// A member on a bare socket, which shares no code with the client under test.

export async function joinAsPeer(url, room, fields) {
  const ws = new WebSocket(`${url.replace('http', 'ws')}/v1/rooms/${encodeURIComponent(room)}/ws`)
  const send = (message) => ws.send(JSON.stringify(message))
  const events = []
  const entries = new Map()

  function apply({ t, id, ...event }) {
    if (t === 'snapshot') entries.clear()
    if (t === 'snapshot') for (const key in event.peers) entries.set(key, { id: key, ...event.peers[key] })
    if (t === 'joined' || t === 'shown') entries.set(id, { id, ...event.peer })
    if (t === 'changed') Object.assign(entries.get(id), event)
    if (t === 'cursors') for (const key in event.c) if (entries.has(key)) entries.get(key).cursor = event.c[key]
    if (t === 'left' || t === 'hidden') entries.delete(id)
  }

  const snapshot = await new Promise((resolve, reject) => {
    ws.onopen = () => send({ t: 'join', ...fields })
    ws.onclose = ({ code }) => reject(new Error(`the peer was closed with ${code}`))
    ws.onmessage = ({ data }) => {
      for (const event of JSON.parse(data)) {
        if (event.t === 'snapshot') resolve(event)
        if (event.t === 'ping') send({ t: 'pong' })
        else events.push(event)
        apply(event)
      }
    }
  })

  return {
    id: snapshot.self,
    send,
    set: (patch) => send({ t: 'p', ...patch }),
    leave: () => ws.close(1000),
    drop: () => ws.close(4000),
    received: (type) => events.filter(({ t }) => t === type),
    entries: (name) => [...entries.values()].filter((entry) => entry.name === name),
    /** One field of somebody's entry, or null. */
    sees: (name, field) => [...entries.values()].find((entry) => entry.name === name)?.[field] ?? null,
  }
}
