import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { test } from 'node:test'
import * as ops from './support.js'

const oddRoom = 'demo:a b//../{c}?d#e%2F'

async function assertProxies(t, url) {
  await ops.eventually(() => ops.get(`${url}/v1/rooms/demo:empty/viewers`, ops.key))
  await ops.assertServesDemo(url)

  const docs = await fetch(`${url}/docs`)
  assert.ok(docs.ok && docs.url.startsWith(url), `/docs led to ${docs.url}`)

  await ops.joinRoom(t, url, oddRoom)
  await ops.eventually(async () => {
    const { room, count } = await ops.get(`${url}/v1/rooms/${encodeURIComponent(oddRoom)}/viewers?limit=0`, ops.key)
    assert.deepEqual({ room, count }, { room: oddRoom, count: 1 })
  })

  const joinFrom = (origin) => ops.firstAnswer(`${url}/v1/rooms/demo:origin/ws`, { t: 'join' }, { origin })
  assert.equal(await joinFrom(new URL(url).origin), 'snapshot')
  assert.equal(await joinFrom('https://elsewhere.example'), 4403)
}

async function startNginx(t, [first, second]) {
  const [own, product] = [await ops.freeAddress(), await ops.freeAddress()]
  const example = ops.adapt(
    'deploy/nginx.conf',
    ['127.0.0.1:8080;', `${first.address};`],
    ['127.0.0.1:8081;', `${second.address};`],
    ['listen 80;', `listen ${own};`],
    ['listen 80;', `listen ${product};`],
  )
  const config = ops.scratch('nginx.conf')
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path .;`).join('')
  writeFileSync(config, `daemon off; master_process off; pid pid; events {} http { access_log off; ${paths} include ${example}; }`)
  ops.start(t, 'nginx', ['-e', 'stderr', '-p', dirname(config), '-c', config])
  return { own: `http://${own}`, prefixed: `http://${product}/presence` }
}

async function startHaproxy(t, gateways) {
  const address = await ops.freeAddress()
  const servers = ['server-template gateway 32 gateway:8080', gateways.map((it, i) => `server g${i} ${it.address}`).join('\n')]
  const config = ops.adapt('deploy/haproxy.cfg', [':8080', address], [' resolvers system init-addr none', ''], servers, servers)
  const { log } = ops.start(t, 'haproxy', ['-db', '-f', config])
  const logged = (text) => ops.eventually(() => assert.match(log.join('\n'), text))
  return { url: `http://${address}`, logged }
}

for (const place of ['own', 'prefixed']) {
  test(`nginx passes the demo, odd room ids and guests' origins (${place})`, async (t) => {
    const nginx = await startNginx(t, await ops.startGateways(t, await ops.startRedis(t)))
    await assertProxies(t, nginx[place])
  })
}

test("HAProxy passes the demo, odd room ids and guests' origins", async (t) => {
  const { url } = await startHaproxy(t, await ops.startGateways(t, await ops.startRedis(t)))
  await assertProxies(t, url)
})

test('HAProxy sends nothing new to a gateway that is draining', async (t) => {
  const redis = await ops.startRedis(t)
  const [leaving, staying] = await Promise.all([
    ops.startGateway(t, { PRESENCE_REDIS_URL: redis.url, PRESENCE_DRAIN_DELAY: '60s' }),
    ops.startGateway(t, { PRESENCE_REDIS_URL: redis.url }),
  ])
  const { url, logged } = await startHaproxy(t, [leaving, staying])
  try {
    await ops.eventually(() => ops.get(`${url}/readyz`))
    leaving.child.kill()
    await logged(/ready\/g0 is DOWN.*503/)
    for (let i = 0; i < 10; i++) await ops.get(`${url}/readyz`)
  } finally {
    leaving.child.kill('SIGKILL')
  }
})

test('HAProxy still lets people join when every gateway is unready', async (t) => {
  const redis = await ops.startRedis(t)
  const { url, logged } = await startHaproxy(t, await ops.startGateways(t, redis, { PRESENCE_UNREADY_AFTER: '1s' }))
  redis.child.kill()
  await logged(/'?ready'? has no server available/)
  assert.equal(await ops.firstAnswer(`${url}/v1/rooms/demo:outage/ws`, { t: 'join' }), 'snapshot')
})
