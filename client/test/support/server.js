// The real binary on a free port, and tokens for it.

import { spawn } from 'node:child_process'
import { createHmac, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const binary = process.env.PRESENCED ?? fileURLToPath(new URL('../../../target/debug/presenced', import.meta.url))

export async function startServer(settings = {}) {
  const [secret, key, adminKey] = [1, 2, 3].map(() => randomBytes(24).toString('hex'))
  const env = {
    PRESENCE_LISTEN: '127.0.0.1:0',
    PRESENCE_METRICS_LISTEN: '127.0.0.1:0',
    PRESENCE_JWT_SECRET: secret,
    PRESENCE_API_KEY: key,
    PRESENCE_ADMIN_KEY: adminKey,
    PRESENCE_DRAIN_DELAY: '10ms',
    PRESENCE_DRAIN: '200ms',
    ...settings,
  }
  const child = spawn(binary, ['serve', '--demo'], { env, stdio: ['ignore', 'ignore', 'pipe'] })
  const address = await new Promise((resolve, reject) => {
    let log = ''
    createInterface(child.stderr).on('line', (line) => {
      log = line
      if (line.includes('"message":"listening"')) resolve(JSON.parse(line).address)
    })
    child.on('error', reject).on('close', () => reject(new Error(`${binary} ended: ${log}`)))
  })
  const url = `http://${address}`
  process.once('exit', () => child.kill('SIGKILL'))

  return {
    url,
    pid: child.pid,

    /** The user's id is their name in lower case. */
    token(name, { role = 'editor', ttl = 300, ...claims } = {}) {
      const exp = Math.ceil(Date.now() / 1000 + ttl)
      const payload = { sub: name.toLowerCase(), name, exp, rooms: { '*': role }, ...claims }
      const parts = [{ alg: 'HS256', typ: 'JWT' }, payload].map((part) =>
        Buffer.from(JSON.stringify(part)).toString('base64url'),
      )
      return [...parts, createHmac('sha256', secret).update(parts.join('.')).digest('base64url')].join('.')
    },

    async rest(method, path, body) {
      const headers = { authorization: `Bearer ${adminKey}`, 'content-type': 'application/json' }
      const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) })
      if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`)
      return response.status === 204 ? null : response.json()
    },

    async stop(signal = 'SIGKILL') {
      if (child.kill(signal)) await once(child, 'close')
    },
  }
}
