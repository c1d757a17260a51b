// Figures and tables as text.

export const NAMES = {
  presenced: 'presenced',
  'presenced-redis': 'presenced on Redis',
  floor: 'Floor',
  node: 'Node',
  sockudo: 'Sockudo',
  socketio: 'Socket.IO',
  'socketio-redis': 'Socket.IO on Redis',
  yjs: 'y-websocket',
}

/** Two significant digits below 10, three above; a dash for what was not measured. */
export const figure = (value, digits = Math.abs(value) < 10 ? 2 : 3) =>
  Number.isFinite(value) ? value.toLocaleString('en', { maximumSignificantDigits: digits }) : '–'

export const code = text => `\`${text}\``

export function table (head, rows) {
  return [head, head.map(() => '---'), ...rows].map(cells => `| ${cells.join(' | ')} |`).join('\n')
}

/** One figure of some runs, with a dagger if they were disturbed. */
export function cell (runs, field, unit = 1) {
  if (runs.lines.some(line => line.failed)) return 'failed'
  if (field.startsWith('cpu') && runs.lines.some(line => line.cpu === null)) return 'crashed'
  if (field === 'cpu' && runs.saturated) return 'saturated'
  const value = runs.get(field) / unit
  return figure(value) + (runs.disturbed && Number.isFinite(value) ? '†' : '')
}
