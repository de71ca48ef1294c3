// Takes a fresh clone to a built one. It runs before any dependency is installed, and so uses only Node.
import { spawnSync } from 'node:child_process'
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { BUILD_STAMP, ROOT, readOrEmpty, sourceStamp } from './stamps.mjs'

/** Does only what is missing or out of date. @returns {Promise<void>} */
export async function setUp() {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number)
  if (major * 100 + minor < 2019) fail(`Hutch needs Node 20.19 or later, and this is ${process.version}.`)

  if (!dependenciesMatchLock()) step('Installing npm dependencies', 'npm', 'ci', '--include=dev', '--ignore-scripts')
  if (readOrEmpty(BUILD_STAMP) !== sourceStamp()) step('Building Hutch', process.execPath, 'scripts/build.mjs')
  await setUpSqlite()
}

/** Runs a program in the checkout, with its output on stderr. @param {string[]} argv @returns {boolean} */
export function succeeds(...argv) {
  const [program = '', ...args] = argv
  return spawnSync(program, args, { cwd: ROOT, stdio: ['inherit', 2, 2] }).status === 0
}

/** @param {string} title @param {string[]} argv @returns {void} */
export function step(title, ...argv) {
  console.error(`▸ ${title}`)
  if (!succeeds(...argv)) fail(`${title} failed.`)
}

/** Installs Debian packages as the CLI does. Needs the build. @param {string[]} packages @returns {Promise<void>} */
export async function install(packages) {
  const { installPackages } = await import(pathToFileURL(join(ROOT, 'dist/packages.js')).href)
  await installPackages(packages).catch((/** @type {{ message: string, hint: string }} */ error) =>
    fail(`${error.message}\n${error.hint}`),
  )
}

/** @returns {boolean} */
function dependenciesMatchLock() {
  /** @param {string} path @returns {Record<string, { version: string, optional?: boolean }>} */
  const packagesOf = (path) => JSON.parse(readOrEmpty(join(ROOT, path)) || '{}').packages ?? {}
  const installed = packagesOf('node_modules/.package-lock.json')
  return Object.entries(packagesOf('package-lock.json')).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  )
}

/** The one native addon. It is downloaded where that works, and compiled where not. @returns {Promise<void>} */
async function setUpSqlite() {
  const stamp = join(ROOT, `node_modules/better-sqlite3/.works-with-abi-${process.versions.modules}`)
  if (existsSync(stamp)) return
  const loads = spawnSync(process.execPath, ['-e', 'require("better-sqlite3")(":memory:")'], { cwd: ROOT }).status === 0
  if (!loads) {
    console.error('▸ Setting up SQLite (about 2 minutes if it has to be compiled)')
    const rebuild = ['npm', 'rebuild', 'better-sqlite3', '--ignore-scripts=false']
    if (!succeeds(...rebuild)) {
      const missing = ['g++', 'make', 'python3'].filter((program) => spawnSync(program, ['--version']).error)
      if (missing.length === 0) fail('Setting up SQLite failed.')
      await install(missing)
      step('Compiling SQLite', ...rebuild)
    }
  }
  writeFileSync(stamp, '')
}

/** @param {string} message @returns {never} */
export function fail(message) {
  console.error(message)
  process.exit(1)
}
