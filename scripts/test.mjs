// `npm test`: set up, check, test. With arguments, which go to vitest, it leaves the checks out.
import { spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setUp, step, succeeds } from './set-up.mjs'
import { ROOT } from './stamps.mjs'

const filters = process.argv.slice(2)
await setUp()
if (filters.length === 0) step('Checking style, types and layers', 'npm', 'run', '--silent', 'check')

// Only the image cache is shared with the user's own Hutch.
const home = mkdtempSync(join(tmpdir(), 'hutch-set-up-'))
process.env.HUTCH_HOME = home
process.once('exit', () => {
  spawnSync(process.execPath, ['dist/cli.js', 'stop'], { cwd: ROOT })
  rmSync(home, { recursive: true, force: true })
})
step('Preparing the VM', process.execPath, 'dist/cli.js', 'doctor', '--fix')

process.exitCode = succeeds(process.execPath, 'node_modules/vitest/vitest.mjs', 'run', ...filters) ? 0 : 1
