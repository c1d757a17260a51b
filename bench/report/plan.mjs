// What the suite measures, in parts that can run apart. A ratio never compares two parts.

export const MOVING = ['lone', 'small', 'team', 'full', 'crowd']
export const MOVING_ON_REDIS = ['lone', 'small', 'team', 'full']
export const RIVALS = ['sockudo', 'socketio', 'yjs']
export const PEERS = ['presenced', 'floor', 'node', ...RIVALS]
export const STORES = ['presenced', 'presenced-redis']
export const REDIS_PEERS = ['presenced-redis', 'socketio-redis']

// The wide part: each workload at its usual size and at ten times that.
export const STREAMS = [
  '200x1x1', '2000x1x1',
  '1x500x50', '1x3000x300', '1x5000x500',
  'viewports:1x500x50', 'viewports:1x5000x500',
  'beside:1x5000x500',
  'data:4x5x5', 'data:40x5x5',
  'events:10x5x5', 'events:100x5x5',
  'churn:40x5x5', 'churn:400x5x5',
  'refresh:200x5x5', 'refresh:2000x5x5',
  'watch-quiet:1x2x1000', 'watch-quiet:1x2x10000',
  'watch-crowd:1x500x100', 'watch-crowd:1x5000x1000',
]
export const STORMS = ['storm:1x1000', 'storm:1x10000', 'reconnect:300x5', 'reconnect:3000x5']
export const QUERIES = [
  'watch-first:500x3x1', 'watch-first:5000x3x10',
  'bulk:100x5', 'bulk:100x50',
  'admin-rooms:100x1', 'admin-rooms:100000x1',
  'socketless:300x5', 'socketless:3000x5',
]
export const CALLS = ['calls:100x10', 'calls:100x100']
export const SWEEPS = ['sweep:300x5', 'sweep:3000x5']
export const REPAIRS = ['repair:300x5', 'repair:3000x5']

// The costs part.
export const COUNTED = ['lone', 'small', 'full']
export const IDLE = ['15000x1x0']
export const SIZING = { idle: '3000x5x0', moving: '200x5x1' }

const compilesAsItRuns = peer => /^(node|socketio|yjs)/.test(peer)

/** Every pairing of a peer and a workload. `settings` may depend on both; RUNS is how often it is measured. */
const each = (peers, workloads, settings) => workloads.flatMap(workload => peers.map(peer => (
  { peer, workload, RUNS: 1, WARMUP: 1, MEASURE: 2, ...(typeof settings === 'function' ? settings(peer, workload) : settings) }
)))

// One run does where no ratio is close: the Node baseline, and the rivals where they drown.
const drowns = (peer, workload) => workload === 'crowd' ? RIVALS.includes(peer) : workload === 'small' && peer === 'socketio-redis'
const repeats = (peer, workload) => peer === 'node' || drowns(peer, workload) ? 1 : 3
// Node needs longer to warm up, most of all under the light load of `lone`.
const moving = (peer, workload) => ({
  RUNS: repeats(peer, workload),
  WARMUP: compilesAsItRuns(peer) ? (workload === 'lone' ? 3 : 2) : 1,
})
// The window holds whole rounds of the peer's heartbeat: up to 30 s on Node, 4 s on presenced, none on the others.
const idle = peer => ({ MEASURE: compilesAsItRuns(peer) ? 30 : peer.startsWith('presenced') ? 8 : 4 })
const brief = { WARMUP: 1, MEASURE: 1 }
// Samples settle only after everyone has sent a viewport, and one second tells a pace too coarsely.
const stream = (_, workload) => ({ WARMUP: workload.startsWith('viewports') ? 2 : 1, MEASURE: workload.startsWith('beside') ? 3 : 1 })

export const PARTS = {
  peers: [
    ...each(PEERS, MOVING, moving),
    ...each(REDIS_PEERS, MOVING_ON_REDIS, moving),
    ...each(PEERS, ['idle'], idle),
    ...each([...PEERS, ...REDIS_PEERS], ['storm']),
    ...each([...STORES, 'floor', 'node', 'sockudo'], ['rest'], peer => ({ RUNS: repeats(peer, 'rest'), MEASURE: 1 })),
  ],
  wide: [
    ...each(['presenced'], ['crowd'], brief),
    ...each(STORES, STREAMS, stream),
    ...each(STORES, [...STORMS, ...QUERIES, ...CALLS]),
    ...each(['presenced-redis'], [...SWEEPS, ...REPAIRS]),
  ],
  costs: [
    ...each([...STORES, 'floor'], COUNTED, { ...brief, SYSCALLS: 1 }),
    ...each(['presenced'], ['400x3x3'], { UNPINNED: 1 }),
    ...each(STORES, IDLE, { MEASURE: 4 }),
    ...each(['presenced-redis'], [SIZING.idle], { MEASURE: 4 }),
    ...each(['presenced-redis'], [SIZING.moving]),
  ],
}
