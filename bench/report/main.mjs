// Measures, then prints the tables and writes them between their markers in the docs.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { chart } from './chart.mjs'
import { measure } from './measure.mjs'
import { PARTS } from './plan.mjs'
import { load } from './results.mjs'
import * as sizing from './sizing.mjs'
import * as tables from './tables.mjs'
import { targets } from './targets.mjs'

const BLOCKS = { ...tables, ...sizing, targets }
const BLOCK = /(<!-- bench: (\w+) -->)[^]*?(<!-- end -->)/g

const inRepository = path => new URL(`../../${path}`, import.meta.url)

const names = Object.keys(PARTS)
const asked = process.argv.length > 2 ? process.argv.slice(2).filter(name => name !== 'redraw') : names
if (!asked.every(name => names.includes(name))) {
  console.error(`usage: bench/suite [${names.join('|')}]...   or, to measure nothing: bench/suite redraw`)
  process.exit(2)
}
if (!asked.map(measure).every(Boolean)) process.exitCode = 1

const parts = Object.fromEntries(names.map(name => [name, load(name)]))
const shown = new Set()
for (const page of ['docs/benchmarks.md', 'README.md'].map(inRepository).filter(existsSync)) {
  writeFileSync(page, readFileSync(page, 'utf8').replace(BLOCK, (_, begin, name, end) => {
    const block = BLOCKS[name](parts)
    shown.add(block)
    return `${begin}\n\n${block}\n\n${end}`
  }))
}
writeFileSync(inRepository('docs/benchmarks.svg'), chart(parts))
console.log([...shown].join('\n\n'))
