import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import * as ops from './support.js'

const json = ops.read('grafana/dashboards/presenced.json')
const dashboard = JSON.parse(json)
const panels = dashboard.panels.filter(({ type }) => type !== 'row')
const names = (text, pattern) => [...new Set(text.match(pattern))].sort()

test('the dashboard is what the Foundation SDK builds from its source', () => {
  assert.equal(ops.output('node', 'grafana/dashboard.js'), json, 'run `npm run build` in grafana/')
})

test('every panel has a description and a unit, and follows the gateway variable', () => {
  for (const { title, description, fieldConfig, targets } of panels) {
    assert.ok(description && fieldConfig.defaults.unit, title)
    assert.ok(targets.length && targets.every(({ expr }) => expr.includes('$gateway')), title)
  }
})

test('every alert says what to do, and has a test that fires it', () => {
  const rules = ops.read('grafana/alerts.yml')
  const alerts = names(rules, /(?<=alert: )\w+/g)
  assert.equal(rules.match(/ action: /g).length, alerts.length)
  assert.deepEqual(names(ops.read('grafana/alerts.test.yml'), /(?<=alertname=")\w+/g), alerts)
})

test('the examples scrape twice within a drain, so that an alert can tell it from a death', () => {
  const seconds = (text, pattern) => Number(text.match(pattern)[1])
  const interval = seconds(ops.read('deploy/prometheus.yml'), /scrape_interval: (\d+)s/)
  const byDefault = seconds(ops.read('docs/operations.md'), /`PRESENCE_DRAIN_DELAY` \| `(\d+)s`/)
  const onKubernetes = seconds(ops.read('deploy/kubernetes.yaml'), /PRESENCE_DRAIN_DELAY, value: (\d+)s/)
  assert.ok(2 * interval <= Math.min(byDefault, onKubernetes))
})

test('with Prometheus scraping two gateways under load', async (t) => {
  const redis = await ops.startRedis(t)
  const gateways = await ops.startGateways(t, redis, { PRESENCE_CROWD_ABOVE: '10' })
  const api = await startPrometheus(t, gateways)
  await startLoad(t, gateways)

  async function ask(query, chosen = '.+') {
    const expanded = query.replaceAll('$gateway', chosen).replaceAll('$__rate_interval', '10s')
    const { result } = await api(`query?query=${encodeURIComponent(expanded)}`)
    assert.ok(result.some(({ value }) => Number.isFinite(Number(value[1]))), `no value for ${expanded}`)
    return result
  }

  async function shown(title, legend) {
    const { targets } = panels.find((panel) => panel.title === title)
    const [{ value }] = await ask(targets.find(({ legendFormat }) => legendFormat === legend).expr)
    return Number(value[1])
  }

  await t.test('the gateway variable lists both', async () => {
    const { query } = dashboard.templating.list.find(({ name }) => name === 'gateway')
    const [, metric, label] = query.match(/^label_values\((\w+), (\w+)\)$/)
    const expected = gateways.map(({ metrics }) => metrics).sort()
    await ops.eventually(async () => assert.deepEqual(await api(`label/${label}/values?match[]=${metric}`), expected))
  })

  for (const { title, targets } of panels) {
    await t.test(`"${title}" has data and legends, for all gateways and for one`, async () => {
      for (const { expr, legendFormat = '' } of targets) {
        for (const chosen of ['.+', gateways[0].metrics]) {
          const [{ metric }] = await ops.eventually(() => ask(expr, chosen), 15)
          for (const label of names(legendFormat, /(?<={{)\w+/g)) assert.ok(metric[label], `no ${label} in ${expr}`)
        }
      }
    })
  }

  await t.test('the panels show the load that there is', async () => {
    await ops.eventually(async () => {
      assert.equal(await shown('Ready gateways'), 2)
      assert.equal(await shown('Reaching Redis'), 1)
      assert.ok((await shown('Connections')) >= 22)
      assert.equal(await shown('Rooms, crowds and watchers', 'crowds'), 2)
      assert.equal(await shown('Rooms, crowds and watchers', 'watchers'), 2)
      assert.ok((await shown('Joins, resumes and leaves', 'joins')) > 0)
    })
    for (const moving of [
      'leaves_total{reason="closed"}',
      'closes_total{code="4401"}',
      'auth_failures_total',
      'refusals_total',
      'messages_total{direction="in"}',
      'bytes_total{direction="out"}',
      'echoes_total{result="heard"}',
      'repairs_total{result="ok"}',
      'swept_total',
    ]) {
      await ops.eventually(() => ask(`presence_${moving} > 0`))
    }
  })

  await t.test('the panels show a Redis outage', async () => {
    redis.child.kill()
    await ops.eventually(async () => {
      assert.equal(await shown('Reaching Redis'), 0)
      assert.ok((await shown('REST errors')) > 0)
      assert.ok((await shown('Echoes and errors', 'failed calls')) > 0)
    })
  })

  await t.test('every alert reads series that exist', async () => {
    const [{ rules }] = (await api('rules')).groups
    for (const { query } of rules) {
      const selectors = names(query, /\b(up|presence_\w+|process_\w+)({[^}]*})?/g)
      assert.notDeepEqual(selectors, [])
      for (const selector of selectors) await ask(selector)
    }
  })

  await t.test('the manual lists the metrics that there are', async () => {
    const exported = names(await ops.get(`http://${gateways[0].metrics}/metrics`), /(?<=# TYPE )presence_\w+/g)
    assert.deepEqual(names(ops.read('docs/operations.md'), /(?<=`)presence_\w+/g), exported)
  })
})

async function startPrometheus(t, gateways) {
  const address = await ops.freeAddress()
  const targets = JSON.stringify(gateways.map(({ metrics }) => metrics))
  const config = ops.adapt(
    'deploy/prometheus.yml',
    ['alerts.yml', join(ops.root, 'grafana/alerts.yml')],
    [ops.read('deploy/prometheus.yml').match(/dns_sd_configs:.*/s)[0], `static_configs: [{ targets: ${targets} }]`],
  )
  ops.start(t, 'prometheus', [
    `--config.file=${config}`,
    `--web.listen-address=${address}`,
    `--storage.tsdb.path=${ops.scratch('data')}`,
  ])
  return async (path) => (await ops.get(`http://${address}/api/v1/${path}`)).data
}

/** On each gateway: half of a moving crowd, a watcher, passers-by, refusals and REST calls. */
async function startLoad(t, gateways) {
  const crowd = []
  for (const { url } of gateways) {
    for (let i = 0; i < 10; i++) crowd.push(await ops.joinRoom(t, url, 'demo:crowd'))
    ops.guest(t, url).watch('demo:crowd').subscribe(() => {})
  }

  async function visit({ url }, round) {
    await ops.firstAnswer(`${url}/v1/rooms/demo:lobby/ws`, { t: 'join', status: 'no such status' })
    await ops.firstAnswer(`${url}/v1/rooms/private/ws`, { t: 'join', token: 'not a token' })
    const headers = { authorization: `Bearer ${ops.key}`, 'content-type': 'application/json' }
    await fetch(`${url}/v1/rooms/ticket:1/viewers/u${round}`, { method: 'PUT', headers, body: '{"ttl":1}' })
    await fetch(`${url}/v1/rooms/demo:crowd/viewers`, { headers })
  }

  const load = async () => {
    for (let round = 0; !t.signal.aborted; round++, await sleep(100)) {
      crowd.forEach((room, y) => room.setCursor({ x: round, y }))
      // Calls fail once the gateways are stopping. Before that, the missing data fails the test.
      await Promise.allSettled(gateways.map((gateway) => visit(gateway, round)))
    }
  }
  load()
}
