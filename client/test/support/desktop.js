// Chromium as a person has it: tabs that can be hidden, the back/forward cache, a machine that sleeps.
// Playwright switches all of these off, so this speaks the DevTools protocol itself, in the shape of Playwright's API.

import { spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { findChromium } from './browser.js'

export async function launchDesktop() {
  const profile = mkdtempSync(join(tmpdir(), 'presenced-chromium-'))
  const flags = `--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update
    --disable-sync --remote-debugging-port=0 ${process.getuid() === 0 ? '--no-sandbox' : ''}`
  const child = spawn(findChromium(), [...flags.trim().split(/\s+/), `--user-data-dir=${profile}`, 'about:blank'], {
    detached: true,
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  const host = await new Promise((resolve, reject) => {
    createInterface(child.stderr).on('line', (line) => line.startsWith('DevTools') && resolve(line.split('/')[2]))
    child.on('exit', () => reject(new Error('Chromium ended')))
  })
  const signal = (name) => process.kill(-child.pid, name)
  const kill = () => signal('SIGKILL')
  process.once('exit', kill)

  return {
    newPage: () => openTab(host, signal),
    async close() {
      process.off('exit', kill)
      kill()
      await once(child, 'exit')
      rmSync(profile, { recursive: true, maxRetries: 5 })
    },
  }
}

async function openTab(host, signal) {
  const target = await (await fetch(`http://${host}/json/new`, { method: 'PUT' })).json()
  const ws = new WebSocket(target.webSocketDebuggerUrl)
  const events = new EventEmitter()
  let calls = 0
  ws.onmessage = ({ data }) => {
    const { id, method, params, result, error } = JSON.parse(data)
    events.emit(method ?? `reply ${id}`, params ?? result, error)
  }
  events.on('Runtime.exceptionThrown', ({ exceptionDetails }) =>
    events.emit('pageerror', { message: JSON.stringify(exceptionDetails) }),
  )

  async function call(method, params) {
    ws.send(JSON.stringify({ id: ++calls, method, params }))
    const [result, error] = await once(events, `reply ${calls}`)
    if (error || result.exceptionDetails) throw new Error(JSON.stringify(error ?? result.exceptionDetails))
    return result
  }

  await once(ws, 'open')
  await Promise.all([call('Page.enable'), call('Runtime.enable')])
  return {
    on: (type, run) => events.on(type, run),
    setDefaultTimeout() {},
    addInitScript: (run) => call('Page.addScriptToEvaluateOnNewDocument', { source: `(${run})()` }),
    goto: (url) => Promise.all([once(events, 'Page.loadEventFired'), call('Page.navigate', { url })]),
    goBack: () =>
      Promise.all([once(events, 'Page.frameNavigated'), call('Runtime.evaluate', { expression: 'history.back()' })]),
    bringToFront: () => call('Page.bringToFront'),
    async evaluate(run, argument) {
      const expression = `(${run})(${JSON.stringify(argument)})`
      return (await call('Runtime.evaluate', { expression, awaitPromise: true, returnByValue: true })).result.value
    },
    /** Stops every process of the browser, until the returned function is called. */
    suspend() {
      signal('SIGSTOP')
      return () => signal('SIGCONT')
    },
    close: () => fetch(`http://${host}/json/close/${target.id}`),
  }
}
