import { setTimeout as sleep } from 'node:timers/promises'
import type { GuestOperations } from '../../protocol/operations.js'
import type { Result } from '../../protocol/peer.js'
import type { Machine } from './machine.js'

const SAMPLE_MS = 250

const toMiB = (bytes: number): number => Math.round(bytes / 2 ** 20)

export async function measure(machine: Machine): Promise<Result<GuestOperations['machine.metrics']>> {
  const before = machine.usage()
  const start = performance.now()
  await sleep(SAMPLE_MS)
  const { cpuMs, memoryBytes, diskBytes } = machine.usage()
  return {
    cpuPercent: Math.max(0, Math.round((100 * (cpuMs - before.cpuMs)) / (performance.now() - start))),
    memoryUsedMiB: toMiB(memoryBytes),
    diskUsedMiB: diskBytes && toMiB(diskBytes),
  }
}
