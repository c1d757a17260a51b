// The project's speed targets, each judged by the raw lines.
import { code, figure, table } from './format.mjs'
import { MOVING, PARTS, STORES } from './plan.mjs'
import { bestRival } from './results.mjs'

const TICK = 50
const HUGE_TICK = 200

const target = (words, holds) => (name, value, bound) =>
  ({ name, value, bound: `${words} ${bound}`, met: holds(value, bound) })
const atMost = target('at most', (value, bound) => value <= bound)
const atLeast = target('at least', (value, bound) => value >= bound)
const under = target('under', (value, bound) => value < bound)

/** How many of these workloads dropped a user, had a message refused or counted wrong. */
function incorrect (part, jobs) {
  const all = jobs.map(({ peer, workload }) => part.of(peer, workload))
  return all.every(runs => runs.lines.length) ? all.filter(runs => !runs.correct).length : NaN
}

function besidePeers (peers) {
  const get = (workload, field, peer = 'presenced') => peers.of(peer, workload).get(field)
  const toBest = (workload, field) => get(workload, field) / bestRival(peers, workload, field)
  const to = (peer, workload, field) => get(workload, field) / get(workload, field, peer)
  const rate = 'requests_per_cpu_s'
  const toNode = [...MOVING.map(workload => to('node', workload, 'cpu')), to('node', 'storm', 'cpu_s'), 1 / to('node', 'rest', rate)]
  return [
    ...[['lone', 1 / 2, 1.3], ['small', 1 / 2, 1.3], ['team', 1 / 4, 1.5], ['full', 1 / 8, 1.5]].flatMap(([workload, best, floor]) => [
      atMost(`${code(workload)}: CPU ÷ best peer`, toBest(workload, 'cpu'), best),
      atMost(`${code(workload)}: CPU ÷ floor`, to('floor', workload, 'cpu'), floor),
    ]),
    atMost('`crowd`: CPU ÷ floor', to('floor', 'crowd', 'cpu'), 1 / 2),
    under('`lone`: p50 ms', get('lone', 'p50_ms'), 1),
    ...['small', 'team', 'full'].map(workload => atMost(`${code(workload)}: p99 ms`, get(workload, 'p99_ms'), TICK + 10)),
    atMost('`crowd`: p99 ms', get('crowd', 'p99_ms'), HUGE_TICK + 15),
    atMost('`full`: KB/s to a viewer', get('full', 'bytes_per_viewer_s') / 1e3, 24),
    atMost('`crowd`: KB/s to a viewer', get('crowd', 'bytes_per_viewer_s') / 1e3, 5),
    atMost('`idle`: KiB a connection', get('idle', 'rss_kib_per_connection'), 5),
    atMost('`idle`: CPU ÷ y-websocket', to('yjs', 'idle', 'cpu'), 1),
    atMost('`idle`: CPU a join ÷ best peer', toBest('idle', 'cpu_us_per_join'), 1 / 2),
    atMost('`storm`: CPU ÷ best peer', toBest('storm', 'cpu_s'), 1 / 10),
    atLeast('`rest`: requests a CPU second ÷ Sockudo', to('sockudo', 'rest', rate), 3),
    atMost('Movement, `storm` and `rest`: the worst CPU ÷ Node', Math.max(...toNode), 1),
  ]
}

function besidePeersOnRedis (peers) {
  const get = (workload, field, peer = 'presenced-redis') => peers.of(peer, workload).get(field)
  const rate = 'requests_per_cpu_s'
  return [
    ...[['lone', 1 / 2], ['small', 1 / 2], ['team', 1 / 4], ['full', 1 / 4]].map(([workload, bound]) =>
      atMost(`${code(workload)} on Redis: CPU ÷ Socket.IO`, get(workload, 'cpu') / get(workload, 'cpu', 'socketio-redis'), bound)),
    under('`lone` on Redis: p50 ms', get('lone', 'p50_ms'), 3),
    ...['team', 'full'].map(workload => atMost(`${code(workload)} on Redis: p99 ms`, get(workload, 'p99_ms'), TICK + 15)),
    atLeast('`rest` on Redis: requests a CPU second ÷ Sockudo', get('rest', rate) / get('rest', rate, 'sockudo'), 2),
  ]
}

function crowds (wide, peer) {
  const get = (workload, field) => wide.of(peer, workload).get(field)
  const where = peer === 'presenced' ? '' : ' on Redis'
  const storm = [
    atMost(`\`storm\`${where}: all in, s`, get('storm:1x1000', 'all_joined_s'), 2),
    under(`\`storm\`${where}: MB sent`, get('storm:1x1000', 'bytes_sent') / 1e6, 10),
  ]
  if (where) return storm
  const growth = field => get('1x5000x500', field) / get('1x500x50', field)
  return [
    ...['1x3000x300', '1x5000x500', 'viewports:1x5000x500'].map(workload =>
      atMost(`${code(workload)}: p99 ms`, get(workload, 'p99_ms'), HUGE_TICK + 50)),
    ...['1x3000x300', '1x5000x500'].map(workload =>
      atMost(`${code(workload)}: bytes to a viewer ÷ \`crowd\``, get(workload, 'bytes_per_viewer_s') / get('crowd', 'bytes_per_viewer_s'), 1.1)),
    atMost('A crowd of 5,000 ÷ one of 500: CPU', growth('cpu'), 12),
    atMost('A crowd of 5,000 ÷ one of 500: memory', growth('rss_mib'), 12),
    atLeast('`beside`: cursor updates a second in the small room', get('beside:1x5000x500', 'cursor_hz'), 19),
    ...storm,
  ]
}

function viewing (wide) {
  const get = (workload, field) => wide.of('presenced-redis', workload).get(field)
  return [
    under('`bulk` on Redis: p99 ms', get('bulk:100x5', 'p99_ms'), 10),
    atMost('`bulk` on Redis: reads by Redis a call, which bound its round trips', get('bulk:100x5', 'redis_reads_per_call'), 2),
    atMost('`watch-first` on Redis: ms', get('watch-first:500x3x1', 'max_ms'), 250),
    atMost('`watch-quiet` on Redis: ms to the last watcher', get('watch-quiet:1x2x1000', 'max_ms'), 300),
    atMost('`admin-rooms` on Redis: p50 among 100,000 ÷ among 100', get('admin-rooms:100000x1', 'p50_ms') / get('admin-rooms:100x1', 'p50_ms'), 1.2),
  ]
}

export function targets (parts) {
  const { peers, wide } = parts
  const ours = name => PARTS[name].filter(job => STORES.includes(job.peer))
  const all = [
    ...besidePeers(peers), ...besidePeersOnRedis(peers), ...STORES.flatMap(peer => crowds(wide, peer)), ...viewing(wide),
    ...Object.keys(parts).map(name => atMost(`Workloads of ${code(name)} that were not correct`, incorrect(parts[name], ours(name)), 0)),
  ]
  const verdict = ({ value, met }) => Number.isNaN(value) ? 'not measured' : met ? 'met' : '**missed**'
  // A third digit, so that a narrow miss does not look like a tie.
  const rows = all.map(one => [one.name, figure(one.value, 3), one.bound, verdict(one)])
  return `${all.filter(one => one.met).length} of ${all.length} are met.\n\n${table(['Target', 'Measured', 'Bound', 'Verdict'], rows)}`
}
