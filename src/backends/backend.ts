import type { Duplex } from 'node:stream'
import type { Check } from '../protocol/api.js'
import type { Job } from '../templates/image-cache.js'
import type { Image } from '../templates/manifest.js'
import type { Requirement } from '../templates/programs.js'

export interface Resources {
  cpus: number
  memoryMiB: number
}

export interface MachineSpec extends Resources {
  /** The sandbox's own folder. Its disk is made here at the first start, and used again at every later one. */
  folder: string
  template: Image
  /** A read-only disk with the files of the workspace. The guest does not read it until it is told to. */
  source: string
}

/** A guest whose agent waits for the host's hello. It never outlives the daemon. */
export interface Machine {
  transport: Duplex
  /** Cuts the power, and resolves once the disk is free. */
  stop(): Promise<void>
}

/** What isolates a sandbox. */
export interface Backend {
  /** The programs that it needs at run time. */
  requirements(): Requirement[]
  /** Its state, for `hutch doctor`. Builds and boots nothing. */
  check(): Promise<Check[]>
  /** Does the slow work that the first start would. `probeAgain` forgets what it had learnt about this host. */
  prepare(resources: Resources, job: Job, options: { probeAgain: boolean }): Promise<void>
  start(spec: MachineSpec, job: Job): Promise<Machine>
}
