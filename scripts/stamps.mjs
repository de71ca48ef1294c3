// How the scripts tell that an earlier install or build still stands.
import { createHash } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = join(fileURLToPath(import.meta.url), '../..')
export const BUILD_STAMP = join(ROOT, 'dist/.stamp')

/** @param {string} path @returns {string} */
export const readOrEmpty = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : '')

/** Changes when any input of the build does. @returns {string} */
export function sourceStamp() {
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true, encoding: 'utf8' }).map((name) => `src/${name}`)
  const hash = createHash('sha256')
  for (const name of [...sources.sort(), 'package.json', 'package-lock.json', 'scripts/build.mjs']) {
    const { size, mtimeMs } = statSync(join(ROOT, name))
    hash.update(`${name} ${size} ${mtimeMs}\n`)
  }
  return hash.digest('hex')
}
