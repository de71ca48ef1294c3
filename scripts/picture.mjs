// Makes docs/tui.svg: the real terminal UI in tmux, on a VM, with the demo's project and its scripted model.
import { execFileSync } from 'node:child_process'
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'
import { svgOf } from './screen-svg.mjs'
import { ROOT } from './stamps.mjs'

const [COLUMNS, ROWS] = [88, 37]
const PATIENCE_MS = 600_000

const user = realpathSync(mkdtempSync(join(tmpdir(), 'hutch-picture-')))
const cli = join(ROOT, 'dist/cli.js')

/** @param {string} source A TypeScript file. */
async function load(source) {
  const outfile = join(user, source.replace(/.*\/(.*)\.ts$/, '$1.mjs'))
  await build({ entryPoints: [join(ROOT, source)], outfile, bundle: true, platform: 'node', format: 'esm' })
  return import(pathToFileURL(outfile).href)
}

const model = await (await load('src/cli/scripted-model.ts')).serveScript()
const env = {
  PATH: process.env.PATH,
  LANG: 'C.UTF-8',
  HOME: user,
  HUTCH_CACHE: (await load('src/protocol/home.ts')).cacheFolder(process.env),
  HUTCH_SCRIPTED_URL: model.url,
}

/** @param {string[]} args */
const tmux = (...args) =>
  execFileSync('tmux', ['-u', '-S', join(user, 'socket'), '-f', '/dev/null', ...args], { env, encoding: 'utf8' })

/** @param {RegExp} wanted */
async function shows(wanted) {
  for (const start = Date.now(); !wanted.test(tmux('capture-pane', '-p')); await sleep(100)) {
    if (Date.now() - start > PATIENCE_MS) throw new Error(`No ${wanted} in:\n${tmux('capture-pane', '-p')}`)
  }
}

try {
  const dir = join(user, 'median')
  cpSync(join(ROOT, 'demo'), dir, { recursive: true })
  const command = [process.execPath, cli, '--model', 'scripted/demo']
  tmux('new-session', '-d', '-x', `${COLUMNS}`, '-y', `${ROWS}`, '-c', dir, ...command)
  await shows(/Say what to do/)
  tmux('send-keys', 'Fix the failing test', 'Enter')
  await shows(/1\. Deny/)
  tmux('send-keys', 'Down', 'Enter')
  await shows(/● Edit[\s\S]*1\. Deny/)
  writeFileSync(join(ROOT, 'docs/tui.svg'), svgOf(tmux('capture-pane', '-p', '-e'), COLUMNS))
} finally {
  model[Symbol.dispose]()
  execFileSync(process.execPath, [cli, 'stop'], { env })
  tmux('kill-server')
  rmSync(user, { recursive: true, force: true })
}
