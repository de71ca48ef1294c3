import type { Duplex } from 'node:stream'
import type { Opening, Workspace } from '../workspace/workspace.js'

export interface StartOptions {
  nowMs: number
  hostname: string
  sudo: boolean
  entropy: Buffer
}

export interface Usage {
  /** Processor time so far. */
  cpuMs: number
  memoryBytes: number
  diskBytes?: number
}

/** All that differs for the agent between one backend and another. */
export interface Machine {
  transport: Duplex
  /** Leaves the runtime, in which the agent starts, for the sandbox's own disk. */
  start(options: StartOptions): Promise<void>
  /** Keeps the disk from changing until `resume`. */
  freeze(): Promise<void>
  resume(options: StartOptions): void
  /** Gives loopback one more address. */
  claimAddress(address: string): Promise<void>
  openWorkspace(options: Opening): Promise<Workspace>
  /** Resolves when all that was written would outlast the machine. */
  sync(): Promise<void>
  usage(): Usage
}

/** The unit of the processor times in /proc. */
export const TICK_MS = 10
