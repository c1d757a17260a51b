import { createElement } from 'react'
import { renderToString } from 'react-dom/server'
import { createClient } from 'presenced'
import { PresenceProvider, RoomProvider, useOthers, useWatch } from 'presenced/react'

const Page = () => `${useOthers().length} ${useWatch('ticket:7').state}`
const room = createElement(RoomProvider, { room: 'doc:1' }, createElement(Page))
console.log(renderToString(createElement(PresenceProvider, { client: createClient({ url: '/presence' }) }, room)))
