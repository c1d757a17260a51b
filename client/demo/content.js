// What the three pages show. The simulated people read it too, to know where to go.

export const NOTE = { width: 168, height: 132 }

/** What the whiteboard opens on. One frame lies outside it, to give the edge arrows somebody to point at. */
export const HOME = { x: -50, y: -108, width: 1360, height: 730 }

const frame = (title, x, y, tint, texts) => ({
  title,
  x,
  y,
  width: 400,
  height: 76 + Math.ceil(texts.length / 2) * 152,
  notes: texts.map((text, index) => ({
    id: `${title} ${index}`,
    text,
    tint: tint[index % tint.length],
    tilt: ((text.length * 7) % 5) * 0.8 - 1.6,
    x: x + 22 + (index % 2) * 188,
    y: y + 62 + Math.floor(index / 2) * 152,
  })),
})

export const frames = [
  frame(
    'Ideas',
    0,
    0,
    ['yellow', 'orange', 'yellow', 'yellow'],
    [
      'Show who is on a ticket before two people answer it',
      'Faces in the file list',
      'Follow the presenter during reviews',
      'Warn before editing the same field',
      'A quiet mode that hides cursors',
      'Jump to where a teammate is',
    ],
  ),
  frame(
    'This week',
    430,
    0,
    ['blue', 'violet', 'violet', 'blue'],
    [
      'Live cursors on the whiteboard',
      '“2 others editing” on each section',
      'Arrows for people off screen',
      'Try it with 300 in one room',
      'Carets in every text field',
    ],
  ),
  frame(
    'Shipped',
    860,
    0,
    ['green', 'green', 'pink', 'green'],
    [
      'No ghosts after a crash',
      'No flicker during a deploy',
      'Many tabs, one person',
      'Screen readers hear who joined',
      'Dark mode',
    ],
  ),
  frame('Parking lot', 1750, 260, ['pink', 'orange'], ['You found the parking lot', 'Click an arrow to jump back']),
]

export const notes = frames.flatMap((each) => each.notes)

export const sections = [
  {
    id: 'summary',
    title: 'Summary',
    text: 'We are adding presence to the whole product this spring. Every page will show who else has it open, and shared canvases get live cursors. The aim is simple: nobody should do work that a teammate is already doing.',
  },
  {
    id: 'pricing',
    title: 'Pricing',
    text: 'Presence is part of every plan, at no extra cost. Teams on the free plan see faces and activity. Paid plans add following and the spotlight, which sales asks for in nearly every review.',
  },
  {
    id: 'rollout',
    title: 'Rollout',
    text: 'The support queue goes first, because double replies hurt most there. Documents follow a week later, then the whiteboard. Each step sits behind a flag and can be turned off without a release.',
  },
  {
    id: 'questions',
    title: 'Open questions',
    text: 'Should guests appear by name, or stay anonymous? How long may somebody be idle before we dim their face? And who writes the announcement?',
  },
]

export const tickets = [
  [
    1042,
    'Charged twice for March',
    'Billing',
    '4 min',
    'Our card shows two charges of the same amount, a minute apart. Could you refund one and send a corrected invoice?',
  ],
  [
    1041,
    'Export stops at 10,000 rows',
    'Bug',
    '18 min',
    'The CSV export ends after exactly 10,000 rows, with no warning. We need the full year for an audit on Friday.',
  ],
  [
    1039,
    'Single sign-on sends us in circles',
    'Urgent',
    '32 min',
    'Since this morning, signing in returns to the login page. It affects everybody in our workspace.',
  ],
  [
    1036,
    'Can we move to yearly billing?',
    'Billing',
    '1 h',
    'We would like to switch at the end of this month. Is the unused part of the monthly plan credited?',
  ],
  [
    1035,
    'Dark mode for shared links',
    'Idea',
    '2 h',
    'Shared links always open in the light theme. It would be nice if they followed the system setting.',
  ],
  [
    1031,
    'Webhook arrives twice',
    'Bug',
    '3 h',
    'About one delivery in a hundred is repeated. Is there an id that we can use to tell them apart?',
  ],
  [
    1028,
    'Rename a workspace',
    'Idea',
    '5 h',
    'We changed our company name and cannot find where to change it in the settings.',
  ],
].map(([id, subject, tag, age, message]) => ({ id: String(id), room: `demo:ticket:${id}`, subject, tag, age, message }))
