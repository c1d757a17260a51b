// Runs one part of the plan, and keeps its raw lines: first the machine, then one line a run.
import { execSync, spawnSync } from 'node:child_process'
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs'
import os from 'node:os'
import { fileURLToPath } from 'node:url'
import { PARTS } from './plan.mjs'
import { resultsFile } from './results.mjs'

const RUN = fileURLToPath(new URL('../run', import.meta.url))

const said = command => execSync(command, { cwd: new URL('.', import.meta.url), encoding: 'utf8' }).trim()

const machine = () => ({
  date: new Date().toISOString().slice(0, 10),
  commit: said('git describe --always'),
  cpu: os.cpus()[0].model,
  cores: os.cpus().length,
  memory_gib: Math.round(os.totalmem() / 2 ** 30),
  linux: parseFloat(os.release()).toFixed(1),
  redis: said('redis-server --version').match(/v=(\S+)/)[1],
  node: process.versions.node,
})

function runOnce ({ peer, workload, ...settings }) {
  const started = performance.now()
  const env = { ...settings, ...process.env }
  const { status, stdout } = spawnSync(RUN, [peer, workload], { env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] })
  const line = status === 0 ? JSON.parse(stdout) : { peer, workload, failed: true }
  return { ...line, took_s: Math.round((performance.now() - started) / 100) / 10 }
}

/** Repeats are whole rounds apart, so that a busy minute spoils only one of them. Says whether every run worked. */
export function measure (part) {
  const file = resultsFile(part)
  const runs = job => Number(process.env.RUNS ?? job.RUNS)
  const rounds = Math.max(...PARTS[part].map(runs))
  const jobs = Array.from({ length: rounds }, (_, round) => PARTS[part].filter(job => round < runs(job))).flat()
  mkdirSync(new URL('.', file), { recursive: true })
  writeFileSync(file, `${JSON.stringify(machine())}\n`)
  return jobs.map((job, index) => {
    const line = runOnce(job)
    appendFileSync(file, `${JSON.stringify(line)}\n`)
    console.error(`${part} ${index + 1}/${jobs.length}: ${job.peer} ${job.workload}, ${line.failed ? 'FAILED' : `${line.took_s} s`}`)
    return !line.failed
  }).every(Boolean)
}
