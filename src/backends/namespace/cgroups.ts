import { accessSync, constants, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { rmdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { errnoOf } from '../../protocol/errors.js'
import type { Limits } from '../backend.js'

const CONTROLLERS = ['cpu', 'memory', 'pids'] as const
type Controller = (typeof CONTROLLERS)[number]

const MAX_PROCESSES = 4096
const PERIOD_US = 100_000

/** The limits that this host lets the daemon set, through cgroups of version 1 or 2. */
export class Cgroups {
  readonly #isUnified: boolean
  /** For each usable controller, the cgroup under which a sandbox gets its own. */
  readonly #parents = new Map<Controller, string>()

  /** `membership` is the text of /proc/self/cgroup. */
  constructor(root: string, membership: string) {
    this.#isUnified = existsSync(join(root, 'cgroup.controllers'))
    for (const [, names = '', path = ''] of membership.matchAll(/^\d+:([^:]*):(.*)$/gm)) {
      if (this.#isUnified) this.#findDelegated(root, join(root, path, '.'))
      for (const controller of CONTROLLERS.filter((name) => names.split(',').includes(name))) {
        const own = join(root, controller, path)
        if (isWritable(own)) this.#parents.set(controller, own)
      }
    }
  }

  has(controller: Controller): boolean {
    return this.#parents.has(controller)
  }

  /** Puts a process, and so all that it starts, under these limits. */
  confine(id: string, pid: number, limits: Limits): void {
    for (const [controller, parent] of this.#parents) {
      const folder = folderOf(parent, id)
      mkdirSync(folder, { recursive: true })
      const [limit, ...optional] = this.#settings(controller, limits)
      if (limit) writeFileSync(join(folder, limit[0]), `${limit[1]}`)
      // A kernel that does not account for swap has no such files.
      for (const [name, value] of optional)
        if (existsSync(join(folder, name))) writeFileSync(join(folder, name), `${value}`)
      writeFileSync(join(folder, 'cgroup.procs'), `${pid}`)
    }
  }

  /** A cgroup is busy until the last of its killed processes has gone. */
  async remove(id: string): Promise<void> {
    for (const parent of this.#parents.values()) {
      for (let tries = 0; tries < 200; tries++) {
        if ((await rmdir(folderOf(parent, id)).catch(errnoOf)) !== 'EBUSY') break
        await sleep(25)
      }
    }
  }

  /** In version 2, a cgroup that holds processes cannot have limited children. The nearest one above that can is taken. */
  #findDelegated(root: string, folder: string): void {
    if (!folder.startsWith(root) || !isWritable(folder)) return
    const enabled = readFileSync(join(folder, 'cgroup.subtree_control'), 'utf8').split(/\s+/)
    for (const controller of CONTROLLERS) if (enabled.includes(controller)) this.#parents.set(controller, folder)
    if (this.#parents.size === 0) this.#findDelegated(root, dirname(folder))
  }

  #settings(controller: Controller, { cpus, memoryMiB }: Limits): [file: string, value: string | number][] {
    if (controller === 'pids') return [['pids.max', MAX_PROCESSES]]
    if (controller === 'cpu') {
      if (cpus === null) return []
      return [
        this.#isUnified ? ['cpu.max', `${cpus * PERIOD_US} ${PERIOD_US}`] : ['cpu.cfs_quota_us', cpus * PERIOD_US],
      ]
    }
    if (memoryMiB === null) return []
    const bytes = memoryMiB * 2 ** 20
    const names = this.#isUnified ? ['max', 'swap.max'] : ['limit_in_bytes', 'memsw.limit_in_bytes']
    return [
      [`memory.${names[0]}`, bytes],
      [`memory.${names[1]}`, this.#isUnified ? 0 : bytes],
    ]
  }
}

const folderOf = (parent: string, id: string): string => join(parent, `hutch-${id}`)

function isWritable(folder: string): boolean {
  try {
    for (const path of [folder, join(folder, 'cgroup.procs')]) accessSync(path, constants.W_OK)
    return true
  } catch {
    return false
  }
}
