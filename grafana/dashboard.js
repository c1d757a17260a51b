// Prints the dashboard as JSON. `npm run build` writes it to dashboards/presenced.json.
import { stdout } from 'node:process'
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard'
import { datasource, figure, graph } from './panels.js'

/** A metric on the chosen gateways. @type {(name: string, ...matchers: string[]) => string} */
const metric = (name, ...matchers) => `${name}{${['instance=~"$gateway"', ...matchers].join(', ')}}`

/** @type {(counter: string, ...matchers: string[]) => string} */
const rate = (counter, ...matchers) => `rate(${metric(counter, ...matchers)}[$__rate_interval])`

/** @type {(labels: string, query: string) => string} */
const sumBy = (labels, query) => `sum by (${labels}) (${query})`

/** @type {(rank: number, histogram: string, by?: string[], ...matchers: string[]) => string} */
const quantile = (rank, histogram, by = [], ...matchers) =>
  `histogram_quantile(${rank}, ${sumBy(['le', ...by].join(', '), rate(`${histogram}_bucket`, ...matchers))})`

/** Other programs export process_* too. @type {(query: string) => string} */
const gatewaysOnly = (query) => `${query} and on (instance) presence_build_info`

const rest = 'route=~"/v1/.*"'

const health = [
  figure({
    title: 'Ready gateways',
    description: 'Gateways whose /readyz answers 200. With only one, a restart is an outage.',
    unit: 'none',
    query: `sum(${metric('presence_ready')}) or vector(0)`,
    colors: ['red', [1, 'yellow'], [2, 'green']],
  }),
  figure({
    title: 'Reaching Redis',
    description: 'The share of gateways that can write to Redis and hear from it.',
    unit: 'percentunit',
    query: `avg(${metric('presence_redis_up')})`,
    colors: ['red', [1, 'green']],
  }),
  figure({
    title: 'Connections',
    description: 'Open sockets, of members and watchers.',
    unit: 'short',
    query: `sum(${metric('presence_connections')})`,
  }),
  figure({
    title: 'Fullest gateway',
    description: 'Sockets as a share of the most that the gateway takes.',
    unit: 'percentunit',
    query: `max(${metric('presence_connections')} / presence_max_connections)`,
    colors: ['green', [0.8, 'yellow'], [0.95, 'red']],
  }),
  figure({
    title: 'Open rooms',
    description: 'A room counts once on each gateway where it has a member.',
    unit: 'short',
    query: `sum(${metric('presence_rooms')})`,
  }),
  figure({
    title: 'Tick lag p99',
    description: 'How late frames go out. Has no value while nothing moves.',
    unit: 's',
    query: quantile(0.99, 'presence_tick_lag_seconds'),
    colors: ['green', [0.02, 'yellow'], [0.05, 'red']],
  }),
  figure({
    title: 'Redis p99',
    description: 'Time for a Redis call, as the gateways see it.',
    unit: 's',
    query: quantile(0.99, 'presence_redis_latency_seconds'),
    colors: ['green', [0.05, 'yellow'], [0.1, 'red']],
  }),
  figure({
    title: 'REST errors',
    description: 'Answers with a 5xx status. REST answers 503 while it cannot be sure of a count.',
    unit: 'reqps',
    query: `sum(${rate('presence_http_requests_total', rest, 'status=~"5.."')}) or vector(0)`,
    colors: ['green', [0.01, 'red']],
  }),
]

const traffic = [
  graph({
    title: 'Connections by gateway',
    description: 'Open sockets. They stay uneven for a while after a deploy, because nothing moves a healthy socket.',
    unit: 'short',
    lines: { '{{instance}}': metric('presence_connections') },
  }),
  graph({
    title: 'Joins, resumes and leaves',
    description: 'A deploy should show resumes and no leaves. "expired" is a lost gateway or a REST viewer not renewed.',
    unit: 'cps',
    lines: {
      joins: `sum(${rate('presence_joins_total')})`,
      resumes: `sum(${rate('presence_resumes_total')})`,
      'left: {{reason}}': sumBy('reason', rate('presence_leaves_total')),
    },
  }),
  graph({
    title: 'Closes by code',
    description: '1012 restart, 1013 full or slow reader, 4401 token, 4403 forbidden or kicked, 4408 timeout, 4429 flood.',
    unit: 'cps',
    lines: { '{{code}}': sumBy('code', rate('presence_closes_total')) },
  }),
  graph({
    title: 'Messages',
    description: 'WebSocket messages from clients (in) and to them (out).',
    unit: 'mps',
    lines: { '{{direction}}': sumBy('direction', rate('presence_messages_total')) },
  }),
  graph({
    title: 'Bytes',
    description: 'WebSocket traffic from clients (in) and to them (out).',
    unit: 'Bps',
    lines: { '{{direction}}': sumBy('direction', rate('presence_bytes_total')) },
  }),
  graph({
    title: 'Refusals',
    description: 'Messages and credentials that were turned down, by cause.',
    unit: 'cps',
    lines: {
      'message: {{code}}': sumBy('code', rate('presence_refusals_total')),
      'auth: {{reason}}': sumBy('reason', rate('presence_auth_failures_total')),
    },
  }),
]

const crowds = [
  graph({
    title: 'Rooms, crowds and watchers',
    description: 'Rooms and crowds count once on each gateway where they have a member. Watchers are sockets.',
    unit: 'short',
    lines: {
      rooms: `sum(${metric('presence_rooms')})`,
      crowds: `sum(${metric('presence_crowds')})`,
      watchers: `sum(${metric('presence_watchers')})`,
    },
  }),
  graph({
    title: 'Tick lag',
    description: 'How late frames go out. It is the first thing to rise when a gateway is short of CPU.',
    unit: 's',
    lines: {
      p50: quantile(0.5, 'presence_tick_lag_seconds'),
      'p99 {{instance}}': quantile(0.99, 'presence_tick_lag_seconds', ['instance']),
    },
  }),
  graph({
    title: 'Dropped frames',
    description: 'Frames not sent to clients that read too slowly. Each gets a snapshot once it has caught up.',
    unit: 'cps',
    lines: { '{{instance}}': rate('presence_dropped_frames_total') },
  }),
]

const redis = [
  graph({
    title: 'Redis latency p99',
    description: 'Time for a Redis call, by operation.',
    unit: 's',
    lines: { '{{op}}': quantile(0.99, 'presence_redis_latency_seconds', ['op']) },
  }),
  graph({
    title: 'Echoes and errors',
    description: 'Each gateway publishes to itself. A missed echo means that it cannot hear the others.',
    unit: 'cps',
    lines: {
      'echo {{result}}': sumBy('result', rate('presence_echoes_total')),
      'failed calls': `sum(${rate('presence_redis_errors_total')})`,
    },
  }),
  graph({
    title: 'Repairs and sweeps',
    description: 'A room is repaired when it opens, after a fault and when it has missed a change. Swept entries had outlived their lease.',
    unit: 'cps',
    lines: {
      'repair {{result}}': sumBy('result', rate('presence_repairs_total')),
      swept: `sum(${rate('presence_swept_total')})`,
    },
  }),
]

const api = [
  graph({
    title: 'Requests by route',
    description: 'Calls under /v1.',
    unit: 'reqps',
    lines: { '{{method}} {{route}}': sumBy('method, route', rate('presence_http_requests_total', rest)) },
  }),
  graph({
    title: 'Answers by status',
    description: '401 is a wrong key, and 503 is Redis out of reach or just back.',
    unit: 'reqps',
    lines: { '{{status}}': sumBy('status', rate('presence_http_requests_total', rest)) },
  }),
  graph({
    title: 'Request time p99',
    description: 'Time to answer, by route.',
    unit: 's',
    lines: { '{{route}}': quantile(0.99, 'presence_http_request_duration_seconds', ['route'], rest) },
  }),
]

const processes = [
  graph({
    title: 'CPU',
    description: '100% is one core.',
    unit: 'percentunit',
    lines: { '{{instance}}': gatewaysOnly(rate('process_cpu_seconds_total')) },
  }),
  graph({
    title: 'Memory',
    description: 'Resident memory, which follows the number of sockets.',
    unit: 'bytes',
    lines: { '{{instance}}': gatewaysOnly(metric('process_resident_memory_bytes')) },
  }),
  graph({
    title: 'Open files',
    description: 'As a share of the limit. Every socket is an open file.',
    unit: 'percentunit',
    lines: { '{{instance}}': gatewaysOnly(`${metric('process_open_fds')} / process_max_fds`) },
  }),
  graph({
    title: 'Evictions and dropped log lines',
    description: 'Connections that gave way because open files ran out, and lines lost because stderr was not read.',
    unit: 'cps',
    lines: {
      'evictions {{instance}}': rate('presence_evictions_total'),
      'log lines {{instance}}': rate('presence_dropped_log_lines_total'),
    },
  }),
]

const board = new dashboard.DashboardBuilder('presenced')
  .uid('presenced')
  .description('Health, traffic, crowds, Redis and REST of the presence gateways.')
  .refresh('10s')
  .time({ from: 'now-30m', to: 'now' })
  .tooltip(dashboard.DashboardCursorSync.Crosshair)
  .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
  .withVariable(
    new dashboard.QueryVariableBuilder('gateway')
      .label('Gateway')
      .datasource(datasource)
      .query('label_values(presence_build_info, instance)')
      .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
      .multi(true)
      .includeAll(true)
      .allValue('.+')
      .current({ text: 'All', value: '$__all' }),
  )

const rows = { Health: health, Traffic: traffic, Crowds: crowds, Redis: redis, REST: api, Processes: processes }
let id = 0
for (const [title, panels] of Object.entries(rows)) {
  board.withRow(new dashboard.RowBuilder(title).id(++id))
  for (const panel of panels) board.withPanel(panel.id(++id))
}

stdout.write(`${JSON.stringify(board.build(), null, 2)}\n`)
