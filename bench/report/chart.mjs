// The chart of docs/benchmarks.md: one group of bars for each workload with movement.
import { NAMES, cell } from './format.mjs'
import { PEERS } from './plan.mjs'

const GROUPS = {
  lone: '50 rooms of 4, one moves in each',
  small: '200 rooms of 3',
  team: '20 rooms of 10',
  full: 'One room of 50',
  crowd: 'One room of 300',
}
const COLOURS = { presenced: '#7c3aed', floor: '#d4d4d8', node: '#d4d4d8' }
const RIVAL_COLOUR = '#71717a'
const [WIDTH, TOP, LEFT, CORE, ROW] = [720, 44, 120, 500, 17]
const GROUP = (PEERS.length + 2) * ROW

function bar (runs, peer, y) {
  const width = Math.round(CORE * Math.min(1, runs.get('cpu') || 0))
  const weight = peer === 'presenced' ? 'bold' : 'normal'
  return `<g transform="translate(${LEFT} ${y})" font-weight="${weight}">` +
    `<text x="-8" text-anchor="end">${NAMES[peer]}</text>` +
    `<rect y="-11" width="${width}" height="13" fill="${COLOURS[peer] ?? RIVAL_COLOUR}"/>` +
    `<text x="${width + 6}">${cell(runs, 'cpu')}</text></g>`
}

export function chart ({ peers }) {
  const groups = Object.entries(GROUPS).flatMap(([workload, title], index) => {
    const top = TOP + index * GROUP + ROW
    const bars = PEERS.map((peer, row) => bar(peers.of(peer, workload), peer, top + (row + 1) * ROW))
    return [`<text x="${LEFT}" y="${top}" font-size="13" font-weight="bold">${workload}: ${title}</text>`, ...bars]
  })
  const height = TOP + Object.keys(GROUPS).length * GROUP
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12" fill="#18181b">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    '<text x="16" y="28" font-size="16" font-weight="bold">CPU cores used by one server while cursors move (less is better)</text>',
    ...groups,
    '</svg>\n',
  ].join('\n')
}
