import { existsSync, mkdirSync, rmdirSync, writeFileSync } from 'node:fs'
import { freemem, totalmem } from 'node:os'
import type { ProcessTree } from './process-tree.js'

const ROOT = '/sys/fs/cgroup'
const COMMANDS = `${ROOT}/commands`

/** Kept from commands, so that the agent can still answer when they have taken all the rest. */
const RESERVED_BYTES = 48 * 2 ** 20

/** A command may have a process or thread for each this much memory. */
const BYTES_PER_PROCESS = 512 * 1024

export const hasCgroups = (): boolean => existsSync(COMMANDS)

/** Each command gets an equal share of the processor, however many processes it has, and so does the agent. */
export function setUpCgroups(): void {
  writeFileSync(`${ROOT}/cgroup.subtree_control`, '+cpu +memory +pids')
  mkdirSync(COMMANDS)
  writeFileSync(`${COMMANDS}/cgroup.subtree_control`, '+cpu +pids')
  writeFileSync(`${COMMANDS}/memory.max`, `${freemem() - RESERVED_BYTES}`)
}

/** A tree that is a cgroup. */
export class CgroupTree implements ProcessTree {
  static #count = 0
  static readonly #released = new Set<string>()
  readonly #folder = `${COMMANDS}/${CgroupTree.#count++}`

  adopt<T>(spawn: () => T): T {
    mkdirSync(this.#folder)
    writeFileSync(`${this.#folder}/pids.max`, `${Math.floor(totalmem() / BYTES_PER_PROCESS)}`)
    writeFileSync(`${this.#folder}/cgroup.procs`, '0')
    try {
      return spawn()
    } finally {
      writeFileSync(`${ROOT}/cgroup.procs`, '0')
    }
  }

  kill(): void {
    if (existsSync(this.#folder)) writeFileSync(`${this.#folder}/cgroup.kill`, '1')
  }

  /** Its cgroup is removed now or at a later release, once it is empty. */
  [Symbol.dispose](): void {
    CgroupTree.#released.add(this.#folder)
    for (const folder of CgroupTree.#released) {
      try {
        rmdirSync(folder)
        CgroupTree.#released.delete(folder)
      } catch {
        // Still has processes.
      }
    }
  }
}
