// Importing this module defines the custom elements, so it is for browsers only.

import { PresenceActivity } from './elements/activity.js'
import { PresenceAvatars } from './elements/avatars.js'
import { PresenceBadge } from './elements/badge.js'
import { PresenceCarets } from './elements/carets.js'
import { PresenceCursors } from './elements/cursors.js'
import { PresenceProvider } from './elements/provider.js'
import { PresenceRoom } from './elements/room.js'

// The provider and the room are defined first, because the other elements look for them when they start.
const elements = {
  'presence-provider': PresenceProvider,
  'presence-room': PresenceRoom,
  'presence-badge': PresenceBadge,
  'presence-avatars': PresenceAvatars,
  'presence-activity': PresenceActivity,
  'presence-cursors': PresenceCursors,
  'presence-carets': PresenceCarets,
}
for (const [name, element] of Object.entries(elements))
  if (!customElements.get(name)) customElements.define(name, element)

export { setLabels } from './elements/labels.js'
export {
  PresenceActivity,
  PresenceAvatars,
  PresenceBadge,
  PresenceCarets,
  PresenceCursors,
  PresenceProvider,
  PresenceRoom,
}
