import { chmodSync, readdirSync } from 'node:fs'
import { Socket } from 'node:net'
import * as linux from '../linux.js'
import { allPids, readProc, signalIfAlive } from '../processes/proc.js'
import { unpackSource } from '../workspace/unpacked.js'
import { type Machine, TICK_MS, type Usage } from './machine.js'

const CHANNEL_FD = 3
const NEW_ROOT = '/mnt'
const SOURCE = '/run/source'
const MAX_PROCESSES = 4096

/** The host has made every mount, and shares its clock, its entropy and its page cache. Little is left to do. */
export async function namespaceMachine(): Promise<Machine> {
  // Commands inherit neither the agent's descriptors nor its capabilities.
  for (const fd of readdirSync('/proc/self/fd').map(Number)) if (fd > 2) linux.closeOnExec(fd)
  linux.clearAmbientCapabilities()
  linux.lowerLimit('processes', MAX_PROCESSES)

  let stopped: number[] = []
  // The host waits for this line.
  console.log('Ready')

  return {
    transport: new Socket({ fd: CHANNEL_FD }),
    async start() {
      linux.chroot(NEW_ROOT)
      process.chdir('/')
      chmodSync('/dev/shm', 0o1777)
    },
    // Parents are stopped first and continued last, so that no shell sees its job stop.
    async freeze() {
      stopped = allPids().filter((pid) => pid !== 1 && pid !== process.pid && !/\) [Tt] /.test(readProc(pid, 'stat')))
      for (const pid of stopped.sort((a, b) => a - b)) signalIfAlive(pid, 'SIGSTOP')
    },
    resume() {
      for (const pid of stopped.splice(0).reverse()) signalIfAlive(pid, 'SIGCONT')
    },
    claimAddress: () => Promise.reject(new Error('Nothing in this sandbox may change its interfaces.')),
    openWorkspace: (options) => unpackSource(SOURCE, options),
    async sync() {},
    usage,
  }
}

/** The totals in /proc are the host's, so the sandbox's processes are added up. */
function usage(): Usage {
  const total = { cpuMs: 0, memoryBytes: 0 }
  for (const pid of allPids()) {
    // Its own time and that of its ended children, in user and in kernel mode.
    const times = readProc(pid, 'stat').split(') ').at(-1)?.split(' ').slice(11, 15) ?? []
    for (const ticks of times) total.cpuMs += Number(ticks) * TICK_MS
    for (const [, kiB] of readProc(pid, 'status').matchAll(/^Rss(?:Anon|Shmem):\s*(\d+)/gm)) {
      total.memoryBytes += Number(kiB) * 1024
    }
  }
  return total
}
