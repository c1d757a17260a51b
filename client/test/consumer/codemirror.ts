import { EditorView } from '@codemirror/view'
import { bindAwareness } from 'presenced/yjs'
import { yCollab } from 'y-codemirror.next'
import { Awareness } from 'y-protocols/awareness'
import * as Y from 'yjs'
import { client, settings } from './connect.js'

// Every page starts from the same update, as it would from a document server.
const origin = new Y.Doc()
origin.clientID = 1
origin.getText().insert(0, 'Hello, world')
const doc = new Y.Doc()
Y.applyUpdate(doc, Y.encodeStateAsUpdate(origin))

const awareness = new Awareness(doc)
awareness.setLocalStateField('user', { name: 'Somebody else', color: '#000000' })
const text = doc.getText()
new EditorView({
  doc: text.toString(),
  extensions: [yCollab(text, awareness)],
  parent: document.querySelector('#app')!,
})
Object.assign(window, { awareness, unbind: bindAwareness(client.join(settings.id), awareness) })
