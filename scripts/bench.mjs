// `npm run bench`: set up, then bundle and run bench/main.ts.
import { pathToFileURL } from 'node:url'
import { setUp } from './set-up.mjs'
import { ROOT } from './stamps.mjs'

await setUp()
const { build } = await import('esbuild')
const outfile = `${ROOT}/node_modules/.cache/hutch-bench.mjs`
await build({
  entryPoints: [`${ROOT}/bench/main.ts`],
  outfile,
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20.19',
})
await import(pathToFileURL(outfile).href)
