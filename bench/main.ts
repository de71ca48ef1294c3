// `npm run bench [-- FOLDER]`: how long the main job takes to get going, beside a cold boot in the same run.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { cpus, tmpdir } from 'node:os'
import { basename, join, resolve } from 'node:path'
import { VmBackend } from '../src/backends/vm/index.js'
import { Qemu } from '../src/backends/vm/qemu.js'
import { cacheFolder } from '../src/protocol/home.js'
import { readConfig } from '../src/store/config.js'
import { ImageCache } from '../src/templates/image-cache.js'
import { runtimeRecipe } from '../src/templates/runtime.js'

const RUNS = 7

const scratch = mkdtempSync(join(tmpdir(), 'hutch-bench-'))
const folder = process.argv[2] ? resolve(process.env.INIT_CWD ?? '.', process.argv[2]) : sampleProject(2000)

let firstRequestAt = 0
const model = createServer((_, response) => {
  firstRequestAt ||= performance.now()
  const chunk = { choices: [{ index: 0, delta: { content: 'Done.' }, finish_reason: 'stop' }] }
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`)
})
await once(model.listen(0, '127.0.0.1'), 'listening')

try {
  await hutch('doctor', '--fix')
  const times = { boot: [] as number[], cold: [] as number[], warm: [] as number[] }
  for (let run = 0; run < RUNS; run++) {
    await hutch('stop')
    // A new database, so that no run finds the files of the one before already stored.
    for (const name of ['hutch.db', 'sandboxes']) rmSync(join(scratch, 'home', name), { recursive: true, force: true })
    times.boot.push(await coldBoot())
    times.cold.push(await untilFirstRequest())
    times.warm.push(await untilFirstRequest())
  }
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}, ${RUNS} runs, ${basename(folder)}\n`,
  )
  const rows = {
    'Cold boot of the guest, to its agent': times.boot,
    'Command to first request, no daemon': times.cold,
    'Command to first request, daemon up': times.warm,
  }
  for (const [name, samples] of Object.entries(rows)) {
    const figures = `median ${median(samples).toFixed(0)} ms, slowest ${Math.max(...samples).toFixed(0)} ms`
    console.log(
      `${name.padEnd(40)}${figures.padEnd(36)}${(median(samples) / median(times.boot)).toFixed(2)} × a cold boot`,
    )
  }
} finally {
  await hutch('stop')
  model.close()
  rmSync(scratch, { recursive: true })
}

async function untilFirstRequest(): Promise<number> {
  firstRequestAt = 0
  const start = performance.now()
  await hutch('run', 'Say done.', '--dir', folder, '--model', 'scripted/bench')
  return firstRequestAt - start
}

async function coldBoot(): Promise<number> {
  const { sandbox, vm } = readConfig(join(scratch, 'no-config.yaml'))
  const cache = new ImageCache(cacheFolder(process.env))
  const job = { signal: new AbortController().signal, onProgress() {} }
  const hardware = await new VmBackend(cache, runtimeRecipe(cache, 'dist/agent.mjs'), () => vm).hardware(sandbox, job)
  const start = performance.now()
  const qemu = await Qemu.start({ hardware, confine: true, memory: { kind: 'fresh' } }, 180_000, job.signal)
  const elapsed = performance.now() - start
  await qemu.stop()
  return elapsed
}

/** As a user types it, npm included. */
async function hutch(...args: string[]): Promise<void> {
  const url = `http://127.0.0.1:${(model.address() as AddressInfo).port}`
  const env = { ...process.env, HUTCH_HOME: join(scratch, 'home'), HUTCH_SCRIPTED_URL: url }
  const child = spawn('npm', ['start', '--', ...args], { env, stdio: ['ignore', 'ignore', 'pipe'] })
  const errors = child.stderr.toArray()
  const [code] = await once(child, 'exit')
  if (code !== 0) throw new Error(`hutch ${args[0]} failed:\n${Buffer.concat(await errors)}`)
}

function sampleProject(files: number): string {
  const root = join(scratch, `${files} generated files`)
  for (let n = 0; n < files; n++) {
    mkdirSync(join(root, `${n % 50}`), { recursive: true })
    writeFileSync(join(root, `${n % 50}/${n}.js`), `export const value${n} = ${n}\n`.repeat(300))
  }
  return root
}

function median(samples: number[]): number {
  return samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? Number.NaN
}
