// `npm run bench [-- FOLDER]`: how long the main job takes to get going, beside a cold boot in the same run.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { cpus, tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setUp } from './set-up.mjs'
import { ROOT } from './stamps.mjs'

const RUNS = 7

await setUp()
const scratch = mkdtempSync(join(tmpdir(), 'hutch-bench-'))
const folder = process.argv[2] ? resolve(process.env.INIT_CWD ?? '.', process.argv[2]) : sampleProject(2000)

let firstRequestAt = 0
const model = createServer((_, response) => {
  firstRequestAt ||= performance.now()
  const chunk = { choices: [{ index: 0, delta: { content: 'Done.' }, finish_reason: 'stop' }] }
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`)
})
await once(model.listen(0, '127.0.0.1'), 'listening')
const { port } = /** @type {import('node:net').AddressInfo} */ (model.address())

try {
  await hutch('set-up', 'doctor', '--fix')
  await hutch('set-up', 'stop')
  /** @type {Record<string, number[]>} */
  const times = {
    'Cold boot of the guest': [],
    'First request, new home and no daemon': [],
    'First request, daemon running': [],
  }
  const [boots = [], fresh = [], warm = []] = Object.values(times)
  for (let run = 0; run < RUNS; run++) {
    fresh.push(await untilFirstRequest(`home-${run}`))
    warm.push(await untilFirstRequest(`home-${run}`))
    await hutch(`home-${run}`, 'stop')
    rmSync(join(scratch, `home-${run}`), { recursive: true })
    boots.push(await coldBoot())
  }
  console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}, ${RUNS} runs on ${folder}\n`)
  for (const [name, samples] of Object.entries(times)) {
    const figures = `median ${median(samples).toFixed(0)} ms, slowest ${Math.max(...samples).toFixed(0)} ms`
    console.log(`${name.padEnd(40)}${figures.padEnd(36)}${(median(samples) / median(boots)).toFixed(2)} × a cold boot`)
  }
} finally {
  model.close()
  rmSync(scratch, { recursive: true })
}

/** From typing `npm start -- run …` to the model's first request. @param {string} home @returns {Promise<number>} */
async function untilFirstRequest(home) {
  firstRequestAt = 0
  const start = performance.now()
  await hutch(home, 'run', 'Say done.', '--dir', folder, '--model', 'scripted/bench')
  return firstRequestAt - start
}

/** From starting QEMU until the agent opens the channel. @returns {Promise<number>} */
async function coldBoot() {
  const { measureColdBoot } = await import(new URL('../dist/cold-boot.js', import.meta.url).href)
  return measureColdBoot()
}

/** @param {string} home @param {string[]} args @returns {Promise<void>} */
async function hutch(home, ...args) {
  const env = { ...process.env, HUTCH_HOME: join(scratch, home), HUTCH_SCRIPTED_URL: `http://127.0.0.1:${port}` }
  const child = spawn('npm', ['start', '--', ...args], { cwd: ROOT, env, stdio: ['ignore', 'ignore', 'pipe'] })
  const errors = child.stderr.toArray()
  const [code] = await once(child, 'exit')
  if (code !== 0) throw new Error(`hutch ${args[0]} failed:\n${Buffer.concat(await errors)}`)
}

/** @param {number} files @returns {string} */
function sampleProject(files) {
  const root = join(scratch, `${files}-files`)
  for (let n = 0; n < files; n++) {
    mkdirSync(join(root, `${n % 50}`), { recursive: true })
    writeFileSync(join(root, `${n % 50}/${n}.js`), `export const value${n} = ${n}\n`.repeat(300))
  }
  return root
}

/** @param {number[]} samples @returns {number} */
function median(samples) {
  return samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? Number.NaN
}
