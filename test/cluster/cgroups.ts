// A cgroup for the node in each hierarchy. It becomes the root of the node's cgroup namespace.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

const MOUNT = '/sys/fs/cgroup'

/** Those of eight processes. With the default, the whole node counts as one, and a busy machine starves its VMs. */
const WEIGHTS = { 'cpu.shares': '8192', 'cpu.weight': '800' }

const read = (...path: string[]): string => readFileSync(join(...path), 'utf8').trim()

export class Cgroups implements AsyncDisposable {
  readonly folders = parents().map((parent) => join(parent, `hutch-node-${process.pid}`))

  create(): void {
    for (const folder of this.folders) {
      mkdirSync(folder)
      for (const [name, weight] of Object.entries(WEIGHTS))
        if (existsSync(join(folder, name))) writeFileSync(join(folder, name), weight)
      // In version 1, a cpuset takes no process until it has these.
      for (const name of ['cpuset.cpus', 'cpuset.mems'])
        if (existsSync(join(folder, 'tasks')) && existsSync(join(folder, name)))
          writeFileSync(join(folder, name), read(folder, '..', name))
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const folder of this.folders) if (existsSync(folder)) await remove(folder)
  }
}

/** This process's own, so that the limits on it hold for the node too. */
function parents(): string[] {
  const own = read('/proc/self/cgroup')
    .split('\n')
    .map((line) => line.split(':'))
  if (!existsSync(join(MOUNT, 'cgroup.controllers')))
    return own.flatMap(([, names, path]) => (names ? join(MOUNT, names.replace('name=', ''), path) : []))
  // In version 2, one that has processes hands no controller down.
  let folder = join(MOUNT, own[0][2])
  while (folder.length > MOUNT.length && !read(folder, 'cgroup.subtree_control')) folder = dirname(folder)
  return [folder]
}

async function remove(folder: string): Promise<void> {
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await remove(join(folder, entry.name))
  // Killed processes take a moment to leave.
  for (let tries = 300; tries > 0 && read(folder, 'cgroup.procs'); tries--) await sleep(100)
  rmdirSync(folder)
}
