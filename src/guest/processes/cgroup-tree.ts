import { existsSync, mkdirSync, rmdir, writeFileSync } from 'node:fs'
import { freemem, totalmem } from 'node:os'
import { KernelFile } from './kernel-file.js'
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

/** A cgroup for one command after another. Making one and removing it would cost a tenth of a short command. */
class Cgroup {
  static #count = 0
  readonly folder = `${COMMANDS}/${Cgroup.#count++}`
  readonly procs: KernelFile
  readonly #events: KernelFile

  constructor() {
    mkdirSync(this.folder)
    writeFileSync(`${this.folder}/pids.max`, `${Math.floor(totalmem() / BYTES_PER_PROCESS)}`)
    this.procs = new KernelFile(`${this.folder}/cgroup.procs`, 'r+')
    this.#events = new KernelFile(`${this.folder}/cgroup.events`, 'r')
  }

  get isEmpty(): boolean {
    return this.#events.read().includes('populated 0')
  }

  remove(): void {
    for (const file of [this.procs, this.#events]) file.close()
    // It stays if a command has made cgroups of its own in it.
    rmdir(this.folder, () => {})
  }
}

/** A tree that is a cgroup. */
export class CgroupTree implements ProcessTree {
  static #home: KernelFile | undefined
  /** Those whose command has exited. What it started may live on. */
  static readonly #released = new Set<CgroupTree>()
  static #spare: Cgroup | undefined
  #cgroup: Cgroup | undefined

  adopt<T>(spawn: () => T): T {
    CgroupTree.#home ??= new KernelFile(`${ROOT}/cgroup.procs`, 'r+')
    this.#cgroup = CgroupTree.#spare ?? new Cgroup()
    CgroupTree.#spare = undefined
    this.#cgroup.procs.write('0')
    try {
      return spawn()
    } finally {
      CgroupTree.#home.write('0')
    }
  }

  kill(): void {
    if (this.#cgroup) writeFileSync(`${this.#cgroup.folder}/cgroup.kill`, '1')
  }

  /** Its cgroup is given up now or at a later release, once it is empty. */
  [Symbol.dispose](): void {
    for (const tree of CgroupTree.#released.add(this)) {
      if (tree.#cgroup && !tree.#cgroup.isEmpty) continue
      if (CgroupTree.#spare) tree.#cgroup?.remove()
      else CgroupTree.#spare = tree.#cgroup
      tree.#cgroup = undefined
      CgroupTree.#released.delete(tree)
    }
  }
}
