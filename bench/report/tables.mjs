// The tables of docs/benchmarks.md. Each takes the loaded parts and returns Markdown.
import { NAMES, cell, code, figure, table } from './format.mjs'
import * as plan from './plan.mjs'
import { bestRival } from './results.mjs'

const { MOVING, PEERS, STORES } = plan

export function hardware (parts) {
  const rows = Object.entries(parts).filter(([, { machine }]) => machine).map(([name, { machine, lines }]) => [
    code(name), machine.date, code(machine.commit),
    `${machine.cpu}, ${machine.cores} cores, ${machine.memory_gib} GiB`,
    `Linux ${machine.linux}, Redis ${machine.redis}, Node ${machine.node}`,
    lines.length, figure(lines.reduce((sum, line) => sum + line.took_s, 0) / 60),
  ])
  return table(['Part', 'Date', 'Commit', 'Machine', 'Software', 'Runs', 'Minutes'], rows)
}

export function peers ({ peers }) {
  const rows = [
    ...MOVING.map(workload => [workload, 'cores', 'cpu']),
    ['lone', 'p50 ms', 'p50_ms'],
    ...['small', 'team', 'full'].flatMap(workload => [[workload, 'p50 ms', 'p50_ms'], [workload, 'p99 ms', 'p99_ms']]),
    ['crowd', 'p99 ms', 'p99_ms'],
    ['full', 'KB/s to a viewer', 'bytes_per_viewer_s', 1e3],
    ['crowd', 'KB/s to a viewer', 'bytes_per_viewer_s', 1e3],
    ['idle', 'KiB a connection', 'rss_kib_per_connection'],
    ['idle', 'cores', 'cpu'],
    ['idle', 'CPU µs a join', 'cpu_us_per_join'],
    ['storm', 'CPU s', 'cpu_s'],
    ['storm', 'MB sent', 'bytes_sent', 1e6],
    ['rest', 'requests a CPU second', 'requests_per_cpu_s'],
  ]
  return table(['One gateway', ...PEERS.map(peer => NAMES[peer]), '÷ best peer', '÷ floor'], rows.map(([workload, label, field, unit]) => {
    const of = peer => peers.of(peer, workload)
    const best = workload === 'rest' ? of('sockudo').get(field) : bestRival(peers, workload, field)
    const ratios = [best, of('floor').get(field)].map(other => figure(of('presenced').get(field) / other))
    return [`${code(workload)}, ${label}`, ...PEERS.map(peer => cell(of(peer), field, unit)), ...ratios]
  }))
}

export function peersOnRedis ({ peers }) {
  const rows = [
    ...plan.MOVING_ON_REDIS.flatMap(workload => [[workload, 'cores', 'cpu'], [workload, 'p50 ms', 'p50_ms'], [workload, 'p99 ms', 'p99_ms']]),
    ['storm', 'CPU s', 'cpu_s'],
    ['storm', 'users dropped', 'lost'],
    ['rest', 'requests a CPU second', 'requests_per_cpu_s'],
  ]
  return table(['Two gateways and Redis', 'presenced', 'Socket.IO', 'Ratio'], rows.map(([workload, label, field]) => {
    const [ours, theirs] = plan.REDIS_PEERS.map(peer => peers.of(peer, workload))
    return [`${code(workload)}, ${label}`, cell(ours, field), cell(theirs, field), figure(ours.get(field) / theirs.get(field))]
  }))
}

/** A row for each workload; each cell holds one figure for each of `stores`. */
function byWorkload (part, workloads, columns, stores = STORES) {
  return table(['Workload', ...columns.map(([label]) => label), 'Correct'], workloads.map(workload => {
    const all = stores.map(peer => part.of(peer, workload))
    const joined = show => all.map(show).join(' / ').replace('– / –', '–')
    const correct = joined(runs => !runs.lines.length ? '–' : runs.correct ? 'yes' : '**no**')
    return [code(workload), ...columns.map(([, field, unit]) => joined(runs => cell(runs, field, unit))), correct]
  }))
}

export const streams = ({ wide }) => byWorkload(wide, plan.STREAMS, [
  ['Cores', 'cpu'], ['CPU µs an update', 'cpu_us_per_update'], ['p99 ms', 'p99_ms'],
  ['KB/s to a socket', 'bytes_per_viewer_s', 1e3], ['MiB', 'rss_mib'],
])

export const storms = ({ wide }) => byWorkload(wide, plan.STORMS, [
  ['All in, s', 'all_joined_s'], ['CPU s', 'cpu_s'], ['MB sent', 'bytes_sent', 1e6], ['MiB afterwards', 'rss_mib'],
])

export const queries = ({ wide }) => byWorkload(wide, plan.QUERIES, [
  ['p50 ms', 'p50_ms'], ['p99 ms', 'p99_ms'], ['CPU µs a call', 'cpu_us_per_call'], ['Last `left` after the TTL, s', 'last_left_s'],
])

export function calls ({ wide }) {
  const names = {
    viewers: "A room's viewers", viewer: 'One viewer', query: 'Query of 10 rooms', user_rooms: "A user's rooms",
    put: 'New socketless viewer', renew: 'Its renewal', delete: 'Its removal', event: 'Event',
    admin_rooms: 'Admin: rooms', admin_room: 'Admin: one room', admin_gateways: 'Admin: gateways', kick: 'Admin: kick',
  }
  const columns = plan.CALLS.flatMap(workload => [[workload, 'CPU µs', 'cpu_us_per_call'], [workload, 'p99 ms', 'p99_ms']])
  const both = (workload, field, call) => STORES.map(peer => figure(wide.of(peer, workload).get(field, call))).join(' / ')
  return table(
    ['Call', ...columns.map(([workload, label]) => `${code(workload)}, ${label}`)],
    Object.entries(names).map(([call, name]) => [name, ...columns.map(([workload, , field]) => both(workload, field, call))]),
  )
}

export const sweeps = ({ wide }) => byWorkload(wide, plan.SWEEPS, [
  ['First `left`, s', 'first_left_s'], ['Last `left`, s', 'last_left_s'], ['CPU µs a user', 'cpu_us_per_user'],
], ['presenced-redis'])

export const repairs = ({ wide }) => byWorkload(wide, plan.REPAIRS, [
  ['`degraded` begins, s', 'noticed_s'], ['`degraded` ends, s', 'recovered_s'], ['REST answers, s', 'rest_back_s'],
  ['CPU µs a user', 'cpu_us_per_user'],
], ['presenced-redis'])

export const idle = ({ costs }) => byWorkload(costs, plan.IDLE, [
  ['KiB a connection', 'rss_kib_per_connection'], ['Cores', 'cpu'], ['CPU µs a join', 'cpu_us_per_join'],
])

export function systemCalls ({ costs }) {
  const counted = [...STORES, 'floor']
  const pair = runs => `${cell(runs, 'syscalls_per_update')}; ${cell(runs, 'wakeups_per_update')}`
  return table(
    ['System calls; wake-ups', ...counted.map(peer => NAMES[peer])],
    plan.COUNTED.map(workload => [code(workload), ...counted.map(peer => pair(costs.of(peer, workload)))]),
  )
}

export function threads ({ costs }) {
  const { workload, threads = [] } = costs.lines.find(line => line.threads) ?? {}
  const total = threads.reduce((sum, thread) => sum + thread.cpu, 0)
  const row = ({ name, cpu }) => [code(workload), code(name), figure(Math.round(cpu * 1e3) / 1e3), `${Math.round(100 * cpu / total)}%`]
  return table(['Workload', 'Thread', 'Cores', 'Share'], threads.map(row))
}

/** One sentence, for the top of the page and for the README. */
export function headline ({ peers }) {
  const percent = workload => Math.round(100 * peers.of('presenced', workload).get('cpu') / bestRival(peers, workload, 'cpu'))
  const ours = (workload, field) => figure(peers.of('presenced', workload).get(field))
  return `Beside the best of Sockudo, Socket.IO and y-websocket on one core, presenced uses ${figure(percent('small'))}% of the CPU in
rooms of 3, ${figure(percent('team'))}% in rooms of 10 and ${figure(percent('full'))}% in a room of 50. An idle connection takes ${ours('idle', 'rss_kib_per_connection')} KiB.
A lone mover is seen in ${ours('lone', 'p50_ms')} ms; with several moving, batching makes that ${ours('team', 'p50_ms')} ms (medians), and the peers are quicker.`
}
