import assert from 'node:assert/strict'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { Agent, createServer, get } from 'node:http'
import { dirname } from 'node:path'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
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

/** The product's own server. It answers every request with what it received. */
async function startProductServer(t) {
  const server = createServer(({ method, url, headers: { host, cookie } }, response) => {
    response.end(JSON.stringify({ method, url, host, cookie }))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close())
  return `127.0.0.1:${server.address().port}`
}

async function startNginx(t, [first, second]) {
  const [own, product] = [await ops.freeAddress(), await ops.freeAddress()]
  const example = ops.adapt(
    'deploy/nginx.conf',
    ['127.0.0.1:8080;', `${first.address};`],
    ['127.0.0.1:8081;', `${second.address};`],
    ['127.0.0.1:3000;', `${await startProductServer(t)};`],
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

test("nginx sends the docs' token endpoint to the product, and the rest of their prefix to the gateways", async (t) => {
  const docs = ['client', 'backend', 'operations'].map((page) => ops.read(`docs/${page}.md`)).join('\n')
  const tokenPaths = docs.match(/(?<=token-url="|await fetch\('|Answers POST )\/[\w/]+/g)
  const [prefix] = docs.match(/(?<=createClient\({ url: ')\/[\w/]+/)
  const nginx = await startNginx(t, await ops.startGateways(t, await ops.startRedis(t)))
  const { origin, host } = new URL(nginx.prefixed)

  await ops.eventually(() => ops.get(`${origin}${prefix}/readyz`))
  await ops.joinRoom(t, origin + prefix, 'demo:lobby')
  for (const url of tokenPaths) {
    const response = await fetch(origin + url, { method: 'POST', headers: { cookie: 'login=asha' } })
    assert.equal(response.status, 200, url)
    assert.deepEqual(await response.json(), { method: 'POST', url, host, cookie: 'login=asha' })
  }
})

test("HAProxy keeps a backend's idle connection for longer than it waits for headers", async (t) => {
  const { url } = await startHaproxy(t, await ops.startGateways(t, await ops.startRedis(t)))
  await ops.eventually(() => ops.get(`${url}/readyz`))
  const agent = new Agent({ keepAlive: true })
  t.after(() => agent.destroy())

  async function call() {
    const request = get(`${url}/v1/rooms/demo:empty/viewers`, { agent, headers: { authorization: `Bearer ${ops.key}` } })
    const [response] = await once(request, 'response')
    await once(response.resume(), 'end')
    return { status: response.statusCode, reused: request.reusedSocket }
  }

  await call()
  await sleep(6000)
  assert.deepEqual(await call(), { status: 200, reused: true })
})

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
