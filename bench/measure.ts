// What the benchmarks share: a home of their own, the CLI as a user types it, and how figures are shown.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

export const scratch = mkdtempSync(join(tmpdir(), 'hutch-bench-'))
export const home = join(scratch, 'home')

/** npm included. */
export async function hutch(args: string[], variables: Record<string, string> = {}): Promise<void> {
  const env = { ...process.env, HUTCH_HOME: home, HUTCH_URL: '', ...variables }
  const child = spawn('npm', ['start', '--', ...args], { env, stdio: ['ignore', 'ignore', 'pipe'] })
  const errors = child.stderr.toArray()
  const [code] = await once(child, 'exit')
  if (code !== 0) throw new Error(`hutch ${args[0]} failed:\n${Buffer.concat(await errors)}`)
}

/** In milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export function median(samples: number[]): number {
  return samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? Number.NaN
}

export function printRow(name: string, figures: string, ratio: string): void {
  console.log(`${name.padEnd(46)}${figures.padEnd(38)}${ratio}`)
}

export function printTimes(name: string, samples: number[], coldBootMs: number): void {
  const figures = `median ${median(samples).toFixed(0)} ms, slowest ${Math.max(...samples).toFixed(0)} ms`
  printRow(name, figures, `${(median(samples) / coldBootMs).toFixed(3)} × a cold boot`)
}
