// What the benchmarks share: a home of their own, clocks, and how figures are shown.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type CreateOptions, Sandbox } from 'hutch'
import type { DaemonInfo } from '../src/protocol/api.js'
import { Client } from '../src/sdk/client.js'

export const RUNS = 7

export const scratch = mkdtempSync(join(tmpdir(), 'hutch-bench-'))
export const home = join(scratch, 'home')
export const clientEnv = { ...process.env, HUTCH_HOME: home, HUTCH_URL: '' }

/** The capacity is for 50 sandboxes at once, which use a small part of what they are promised. */
export function setPoolSize(size: number): void {
  mkdirSync(home, { recursive: true })
  writeFileSync(join(home, 'config.yaml'), `{ pool: { size: ${size} }, capacity: { memoryMiB: 65536 } }`)
}

export const create = (options: CreateOptions = {}): Promise<Sandbox> =>
  Sandbox.create({ clientEnv, timeoutMs: 3_600_000, onProgress() {}, ...options })

export const daemonInfo = (): Promise<DaemonInfo> => Client.local(clientEnv).json('GET', '/daemon')

export async function untilSpares(count: number): Promise<void> {
  while ((await daemonInfo()).spares !== count) await sleep(100)
}

export async function runProgram(program: string, args: string[], variables: object = {}): Promise<void> {
  const child = spawn(program, args, { env: { ...clientEnv, ...variables }, stdio: ['ignore', 'ignore', 'pipe'] })
  const errors = child.stderr.toArray()
  const [code] = await once(child, 'exit')
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${Buffer.concat(await errors)}`)
}

/** As a user of a clone types it, npm included. */
export const hutch = (args: string[], variables?: object): Promise<void> =>
  runProgram('npm', ['start', '--', ...args], variables)

/** In milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export async function sample(measure: () => Promise<number>, runs = RUNS): Promise<number[]> {
  const samples: number[] = []
  for (let run = 0; run < runs; run++) samples.push(await measure())
  return samples
}

/** From asking for a sandbox to the result of its first command. It is then killed, unless it is `kept`. */
export async function untilFirstCommand(obtain: () => Promise<Sandbox>, kept?: Sandbox[]): Promise<number> {
  const start = performance.now()
  const sandbox = await obtain()
  await sandbox.commands.run('true')
  const elapsed = performance.now() - start
  if (kept) kept.push(sandbox)
  else await sandbox.kill()
  return elapsed
}

const percentile = (samples: number[], part: number): number =>
  samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * part) - 1] ?? Number.NaN

export const median = (samples: number[]): number => percentile(samples, 0.5)

export interface Verdict {
  text: string
  isMet?: boolean
}

export const faster = (samples: number[], baseline: number[], target: number): Verdict => {
  const ratio = median(baseline) / median(samples)
  return { text: `${ratio.toFixed(1)} times faster (target: ${target})`, isMet: ratio >= target }
}

export const costs = (samples: number[], baseline: number[], target: number): Verdict => {
  const ratio = median(samples) / median(baseline)
  return { text: `${ratio.toFixed(2)} times (target: ${target} at most)`, isMet: ratio <= target }
}

export function printRow(name: string, figures: string, verdict?: Verdict): void {
  const mark = verdict?.isMet === undefined ? '' : verdict.isMet ? '  met' : '  MISSED'
  console.log(`${name.padEnd(50)}${figures.padEnd(36)}${verdict?.text ?? ''}${mark}`.trimEnd())
}

export function printTimes(name: string, samples: number[], verdict?: Verdict): void {
  const [middle, high] = [0.5, 0.95]
    .map((part) => percentile(samples, part))
    .map((ms) => ms.toFixed(ms < 1 ? 2 : ms < 100 ? 1 : 0))
  printRow(name, `median ${middle} ms, p95 ${high} ms`, verdict)
}

export function sampleProject(files: number): string {
  const root = join(scratch, `${files} generated files`)
  for (let n = 0; n < files; n++) {
    mkdirSync(join(root, `${n >> 6}`), { recursive: true })
    writeFileSync(join(root, `${n >> 6}/${n}.js`), `export const value${n} = ${n}\n`.repeat(100))
  }
  return root
}
