// Runs TypeScript that imports from src/, which Node 20 cannot do by itself.
import { rmSync } from 'node:fs'
import { basename } from 'node:path'
import { pathToFileURL } from 'node:url'
import { ROOT } from './stamps.mjs'

/**
 * Bundles the entries side by side into dist/`name`, and runs the first.
 * @param {string} name @param {string} main @param {string[]} others @returns {Promise<void>}
 */
export async function runBundled(name, main, ...others) {
  const { build } = await import('esbuild')
  // Inside the package, where "hutch" can be imported by name.
  const outdir = `${ROOT}/dist/${name}`
  await build({
    entryPoints: [main, ...others].map((path) => `${ROOT}/${path}`),
    outdir,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: 'node20.19',
  })
  await import(pathToFileURL(`${outdir}/${basename(main, '.ts')}.js`).href).finally(() =>
    rmSync(outdir, { recursive: true }),
  )
}
