import { availableParallelism } from 'node:os'
import type { Isolation } from '../protocol/sandbox-api.js'
import type { Config } from '../store/config.js'
import type { Limits } from './backend.js'

/** Emulated processors share one thread of the host, so a second one only costs time. */
export function defaultLimits({ sandbox }: Config, isolation: Isolation): Record<keyof Limits, number> {
  const { cpus = isolation === 'emulation' ? 1 : Math.min(2, availableParallelism()), memoryMiB, diskMiB } = sandbox
  return { cpus, memoryMiB, diskMiB }
}
