// What docs/cluster.md quotes. They are printed, and never judged.
import type { Sandbox } from 'hutch'
import { field } from './install.js'

const ROUNDS = 100

export const report = (name: string, value: number, unit: string): void =>
  console.log(`    ${name}: ${value.toFixed(1)} ${unit}`)

export async function metricsOf(pod: string): Promise<string> {
  return (await fetch(`http://${await field(pod, '.status.podIP')}:9464/metrics`)).text()
}

export async function reportMemory(name: string, pod: string): Promise<void> {
  const [, bytes] = /^process_resident_memory_bytes (\d+)/m.exec(await metricsOf(pod)) ?? []
  report(name, Number(bytes) / 2 ** 20, 'MiB resident')
}

/** The ways take turns, so that a busy moment costs each the same. */
export async function reportLatency(ways: Record<string, Sandbox>): Promise<void> {
  const calls = { 'a command': (one: Sandbox) => one.commands.run('true'), 'info()': (one: Sandbox) => one.info() }
  for (const [call, make] of Object.entries(calls)) {
    const samples = Object.entries(ways).map(([way, sandbox]) => ({ way, sandbox, times: [] as number[] }))
    for (let round = 0; round < ROUNDS; round++) {
      for (const { sandbox, times } of samples) {
        const start = performance.now()
        await make(sandbox)
        times.push(performance.now() - start)
      }
    }
    for (const { way, times } of samples)
      report(`${call} ${way}, median of ${ROUNDS}`, times.sort((a, b) => a - b)[ROUNDS / 2], 'ms')
  }
}
