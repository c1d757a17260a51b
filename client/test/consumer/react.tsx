import { StrictMode, useEffect, useRef } from 'react'
import { createRoot } from 'react-dom/client'
import {
  PresenceProvider,
  RoomProvider,
  useOthers,
  useRoom,
  useSelf,
  useUpdateMyPresence,
  useViewers,
  useWatch,
} from 'presenced/react'
import { client, settings } from './connect.js'

const counts = { renders: 0, nameRenders: 0, joins: 0, events: 0 }

function Names() {
  counts.nameRenders++
  const names: string[] = useOthers((others) => others.map((peer) => peer.name))
  return <p id="names">{names.join()}</p>
}

function Page() {
  counts.renders++
  const room = useRoom()
  const update = useUpdateMyPresence()
  const cursor = useRef<HTMLParagraphElement>(null)
  useEffect(() => update({ viewing: 'Pricing' }), [])
  useEffect(() => room?.on('join', () => counts.joins++), [room])
  useEffect(() => room?.on('event', () => counts.events++), [room])
  useEffect(() => room?.onCursors(([first]) => (cursor.current!.textContent = `${first?.x}`)), [room])

  return (
    <main onPointerMove={({ clientX: x, clientY: y }) => room?.setCursor({ x, y })}>
      <p id="self">{useSelf()?.name}</p>
      <p id="activities">
        {useOthers()
          .map((peer) => peer.activity)
          .join()}
      </p>
      <p id="editing">{useViewers({ activity: 'editing' }).count}</p>
      <p id="watched">{useWatch('elsewhere').count}</p>
      <p id="cursor" ref={cursor} />
      <button onClick={() => update({ activity: 'editing' })}>Edit</button>
    </main>
  )
}

const root = createRoot(document.querySelector('#app')!)
const show = (room: string) =>
  root.render(
    <StrictMode>
      <PresenceProvider client={client}>
        <RoomProvider room={room} initial={{ data: { tool: 'pen' } }}>
          <Page />
          <Names />
        </RoomProvider>
      </PresenceProvider>
    </StrictMode>,
  )
show(settings.id)
Object.assign(window, { counts, show, unmount: () => root.unmount() })
