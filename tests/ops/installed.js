// Run by scripts/check-package, with the path of an installed presenced.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as ops from './support.js'

const [program] = process.argv.slice(2)

test(`${program} serves the demo and a room, with no secrets given and no other program`, async (t) => {
  const { url } = await ops.startGateway(t, { PATH: '', PRESENCE_JWT_SECRET: '', PRESENCE_API_KEY: '' }, program)
  await ops.assertServesDemo(url)

  const [first, second] = [await ops.joinRoom(t, url, 'demo:room'), await ops.joinRoom(t, url, 'demo:room')]
  await ops.eventually(() => assert.equal(first.others.get()[0]?.id, second.self.get().id))
})
