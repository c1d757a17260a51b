// Prints each entry point's size, minified and gzipped, and fails if the core is over its limit.

import { buildSync } from 'esbuild'
import { gzipSync } from 'node:zlib'

const CORE_LIMIT = 8000

function measure(entry) {
  const options = { entryPoints: [`src/${entry}.js`], bundle: true, minify: true, format: 'esm', external: ['react'] }
  const bytes = gzipSync(buildSync({ ...options, write: false }).outputFiles[0].contents, { level: 9 }).length
  console.log(`${entry}.js`.padEnd(12), `${bytes} bytes`)
  return bytes
}

const [core] = ['index', 'elements', 'react', 'yjs'].map(measure)
if (core > CORE_LIMIT) {
  console.error(`The core is ${core - CORE_LIMIT} bytes over its limit of ${CORE_LIMIT}.`)
  process.exitCode = 1
}
