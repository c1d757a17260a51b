// Run by scripts/smoke, against the compose stack that it has started.
import assert from 'node:assert/strict'
import { exec } from 'node:child_process'
import { test } from 'node:test'
import { promisify } from 'node:util'
import * as ops from './support.js'

// Not synchronous, because the clients in this process must go on answering pings.
const shell = async (command) => (await promisify(exec)(command)).stdout.trim()
const secret = (name) => shell(`docker compose exec -T gateway cat /secrets/${name}`)
const aGateway = async () => (await shell('docker compose ps -q gateway')).split('\n')[0]

const url = `http://${await shell('docker compose port haproxy 8080')}`
const prometheus = `http://${await shell('docker compose port prometheus 9090')}/api/v1`
const [apiKey, adminKey] = [await secret('api-key'), await secret('admin-key')]

async function assertScraped(count) {
  const { data } = await ops.get(`${prometheus}/query?query=sum(presence_ready)`)
  assert.equal(Number(data.result[0]?.value[1]), count)
}

async function peersOf(room) {
  const { peers } = await ops.get(`${url}/v1/admin/rooms/${room}`, adminKey)
  return { ids: Object.keys(peers).sort(), gateways: new Set(Object.values(peers).map(({ gateway }) => gateway)).size }
}

test('the compose stack', async (t) => {
  const rooms = []
  const comingsAndGoings = []
  let ids

  async function assertAllPresent() {
    assert.deepEqual((await peersOf('demo:smoke')).ids, ids)
    for (const room of rooms) {
      assert.equal(room.status.get(), 'connected')
      assert.equal(room.others.get().filter(({ status }) => status === 'active').length, rooms.length - 1)
    }
  }

  await t.test('serves the demo through HAProxy', () => ops.assertServesDemo(url))

  await t.test('runs gateways as non-root, on a read-only file system, without the Grafana password', async () => {
    assert.notEqual(await shell('docker compose exec -T gateway id -u'), '0')
    await assert.rejects(shell('docker compose exec -T gateway touch /tmp/file'), /Read-only/)
    await assert.rejects(secret('grafana-password'), /Permission denied/)
  })

  await t.test('spreads one room over both gateways, and REST counts it', async () => {
    await ops.eventually(() => assertScraped(2))
    for (let i = 0; i < 10; i++) rooms.push(await ops.joinRoom(t, url, 'demo:smoke'))
    ids = rooms.map((room) => room.self.get().id).sort()
    await ops.eventually(assertAllPresent)
    assert.equal((await peersOf('demo:smoke')).gateways, 2)
    assert.equal((await ops.get(`${url}/v1/rooms/demo:smoke/viewers`, apiKey)).count, 10)
    for (const room of rooms) for (const type of ['join', 'leave']) room.on(type, () => comingsAndGoings.push(type))
  })

  await t.test("brings a killed gateway's clients back on the other", async () => {
    await shell(`docker kill ${await aGateway()}`)
    await ops.eventually(async () => assert.equal((await peersOf('demo:smoke')).gateways, 1))
    await ops.eventually(assertAllPresent)
  })

  await t.test('finds the gateways that --scale adds, and keeps its secrets', async () => {
    await shell('docker compose up -d --wait --scale gateway=3 gateway')
    assert.equal(await secret('api-key'), apiKey)
    await ops.eventually(() => assertScraped(3))
    await ops.eventually(async () => {
      await ops.joinRoom(t, url, 'demo:scaled')
      assert.equal((await peersOf('demo:scaled')).gateways, 3)
    })
  })

  await t.test('restarts each gateway in turn, and nobody has come or gone all along', async () => {
    for (const gateway of (await shell('docker compose ps -q gateway')).split('\n')) {
      await shell(`docker restart ${gateway}`)
      await ops.eventually(() => shell(`docker exec ${gateway} presenced health`))
    }
    await ops.eventually(assertAllPresent)
    assert.deepEqual(comingsAndGoings, [])
  })

  await t.test('has the alert rules loaded', async () => {
    const { data } = await ops.get(`${prometheus}/rules`)
    assert.deepEqual([...new Set(data.groups[0].rules.map(({ health }) => health))], ['ok'])
  })
})
