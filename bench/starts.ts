// How soon a VM answers, by each way of getting one.
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Sandbox } from 'hutch'
import {
  create,
  faster,
  home,
  printRow,
  printTimes,
  sample,
  setPoolSize,
  untilFirstCommand,
  untilSpares,
} from './measure.js'

/** This size has no snapshot. All else is the same. */
export const coldBoots = (): Promise<number[]> => sample(() => untilFirstCommand(() => create({ memoryMiB: 1020 })))

export async function benchStarts(): Promise<void> {
  // Builds the snapshots.
  for (const memoryMiB of [512, 1024]) await (await create({ memoryMiB })).kill()
  const boots = await coldBoots()
  const boot = [Math.min(...boots)]
  printTimes('vm: cold boot', boots)
  printRow('vm: the fastest of those (baseline)', `${boot[0]?.toFixed(0)} ms`)

  const empty = await sample(() => untilFirstCommand(create))
  printTimes('vm: create, empty pool', empty, faster(empty, boot, 10))

  setPoolSize(2)
  const pooled = await sample(() => untilSpares(2).then(() => untilFirstCommand(create)))
  printTimes('vm: create, warm pool', pooled, faster(pooled, boot, 50))
  setPoolSize(0)
  await untilSpares(0)

  await using sandbox = await create({ memoryMiB: 512 })
  const resume = (): Promise<Sandbox> => sandbox.resume().then(() => sandbox)
  const resumed = await sample(() => sandbox.pause().then(() => untilFirstCommand(resume, [])))
  printTimes('vm: resume', resumed, faster(resumed, boot, 10))

  const dirty = (): Promise<unknown> => sandbox.commands.run('yes | head -c 100M > /dev/shm/dirty', { timeoutMs: 0 })
  const forked = await sample(() => dirty().then(() => untilFirstCommand(() => sandbox.fork())))
  printTimes('vm: fork, 512 MiB with 100 MiB dirtied', forked, faster(forked, boot, 6))
}

export async function benchMemory(): Promise<void> {
  const kept: Sandbox[] = []
  const grow = async (count: number): Promise<number> => {
    await sample(() => untilFirstCommand(create, kept), count)
    await sleep(3000)
    return machinesPssMiB()
  }
  const [first, all] = [await grow(1), await grow(8)]
  const each = (all - first) / 8
  printRow('vm: each further idle one', `${each.toFixed(0)} MiB PSS`, {
    text: '(target: 80 at most)',
    isMet: each <= 80,
  })
  await Promise.all(kept.map((sandbox) => sandbox.kill()))
}

function read(pid: string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1')
  } catch {
    return ''
  }
}

export const memoryMiBOf = (pid: string, kind: 'Pss' | 'Rss'): number =>
  Number(new RegExp(`^${kind}: +(\\d+)`, 'm').exec(read(pid, 'smaps_rollup'))?.[1] ?? 0) / 1024

/** Of QEMU, and of the shell and bubblewrap around it. */
export function machinesPssMiB(): number {
  const pids = readdirSync('/proc').filter((pid) => read(pid, 'cmdline').includes(`${home}/sandboxes/`))
  return pids.reduce((sum, pid) => sum + memoryMiBOf(pid, 'Pss'), 0)
}
