// Never run. Each expected error shows that a type is real, and not `any`.

import { createClient, trackPointer, type Peer, type Store, type Viewers } from 'presenced'
import { setLabels, type PresenceCursors, type PresenceRoom } from 'presenced/elements'
import { useOthers } from 'presenced/react'
import { bindAwareness } from 'presenced/yjs'
import type { Readable } from 'svelte/store'

const room = createClient({ url: '/presence', getToken: async ({ rooms, intent }) => intent + rooms[0] }).join('doc:1')
const viewers: Store<Viewers> = room.viewers({ status: ['active'] })
export const readable: Readable<Viewers> = viewers
export const peers: Peer[] = useOthers()
room.on('error', ({ code }) => code.length)
trackPointer(room, document.body).setCamera({ x: 0, y: 0, zoom: 2 })
document.querySelector<PresenceRoom>('presence-room')!.joined.get()?.setSpotlight(true)

// @ts-expect-error
room.setCursor([1, 2])
// @ts-expect-error
room.on('join', ({ code }) => code)
// @ts-expect-error
room.onCursors(() => {}, { smoothing: 'bouncy' })
// @ts-expect-error
document.querySelector<PresenceCursors>('presence-cursors')!.camera = { x: 0, y: 0 }
// @ts-expect-error
setLabels({ others: 'others' })
// @ts-expect-error
export const count: string = useOthers((others) => others.length)
// @ts-expect-error
bindAwareness(room, {})
