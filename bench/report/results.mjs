// The raw lines of one part, and the figures that follow from them.
import { existsSync, readFileSync } from 'node:fs'
import { RIVALS } from './plan.mjs'

export const resultsFile = part => new URL(`../results/${part}.jsonl`, import.meta.url)

function median (values) {
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

/** All runs of one workload on one peer. A figure that was not measured is NaN. */
class Runs {
  constructor (lines) {
    this.lines = lines
  }

  /** The median of a field, or of one inside `group`. */
  get (field, group) {
    return median(this.lines.map(line => (group ? line[group] : line)?.[field]))
  }

  /** The most users that any run dropped or never let in. */
  get dropped () {
    return this.lines.length ? Math.max(...this.lines.map(line => line.lost + line.unanswered)) : NaN
  }

  /** Every run finished, with nobody dropped, nothing refused and every count that it checks exact. */
  get correct () {
    return this.dropped === 0 && this.lines.every(line => line.errors === 0 && line.exact !== false)
  }

  get saturated () {
    return this.get('cpu') > 0.95 && this.get('updates_per_s') > 0
  }

  /** Something else used the machine, or the generator could not keep time. */
  get disturbed () {
    // The kernel counts idle time too coarsely to judge less than a second.
    return (this.get('seconds') >= 1 && this.get('other_cpu') > 0.15) || this.get('generator_lag_p99_ms') > 10
  }
}

export function load (part) {
  const text = existsSync(resultsFile(part)) ? readFileSync(resultsFile(part), 'utf8') : ''
  const [machine, ...lines] = text.split('\n').filter(Boolean).map(line => JSON.parse(line))
  const of = (peer, workload) => new Runs(lines.filter(line => line.peer === peer && line.workload === workload))
  return { machine, lines, of }
}

/** The least that any rival spends. */
export const bestRival = (part, workload, field) => Math.min(...RIVALS.map(peer => part.of(peer, workload).get(field)))
