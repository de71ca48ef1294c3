// What ghosts cost while they do nothing, and how soon one answers.
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { Ghost } from 'hutch'
import { clientEnv, daemonInfo, faster, hutch, printRow, printTimes, sample } from './measure.js'
import { at, serveModel } from './sessions.js'
import { coldBoots, machinesPssMiB, memoryMiBOf } from './starts.js'

const IDLE_GHOSTS = 200

async function spawner(): Promise<(name: string) => Promise<Ghost>> {
  const env = { ...clientEnv, ...(await serveModel()) }
  return (name) => Ghost.spawn(name, { model: 'scripted/bench', backend: 'vm', clientEnv: env, onProgress() {} })
}

async function talk(ghost: Ghost): Promise<void> {
  for await (const event of ghost.talk('Say done.')) if (event.kind === 'error') throw new Error(event.message)
}

async function purge(ghosts: Ghost[]): Promise<void> {
  for (const ghost of ghosts) await Ghost.purge((await ghost.remove()).id, { clientEnv })
}

export async function benchWake(): Promise<void> {
  const ghost = await (await spawner())('sleeper')
  await talk(ghost)
  const boot = [Math.min(...(await coldBoots()))]
  const after = (rest: () => Promise<unknown>): Promise<number[]> =>
    sample(async () => {
      await rest()
      at.request = 0
      const start = performance.now()
      await talk(ghost)
      return at.request - start
    })
  printRow('vm: the fastest cold boot (baseline)', `${boot[0]?.toFixed(0)} ms`)
  const paused = await after(() => ghost.pause())
  printTimes('vm: a paused ghost, to its first request', paused, faster(paused, boot, 6))
  const edited = await after(() => ghost.pause().then(() => ghost.vault.write('note.md', `${Math.random()}`)))
  printTimes('vm: the same, after an edit on the host', edited, faster(edited, boot, 6))

  const [daemon, machine] = [memoryMiBOf(`${(await daemonInfo()).pid}`, 'Rss'), machinesPssMiB()]
  printRow('vm: a ghost that is awake, with its daemon', `${machine.toFixed(0)} + ${daemon.toFixed(0)} MiB`, {
    text: '(target: 1,024 at most)',
    isMet: daemon + machine <= 1024,
  })
  await purge([ghost])
}

/** Each has had a turn in a VM, has a schedule, and is paused with its memory saved. */
export async function benchIdleGhosts(): Promise<void> {
  await hutch(['stop'])
  const spawn = await spawner()
  const ghosts: Ghost[] = []
  const addEach = async (first: number): Promise<void> => {
    for (let number = first; number < IDLE_GHOSTS; number += 2) {
      const ghost = await spawn(`idle-${number}`)
      ghosts.push(ghost)
      await talk(ghost)
      await ghost.schedules.add({ everyMs: 86_400_000, prompt: 'Say done.' })
      await ghost.pause()
    }
  }
  await Promise.all([addEach(0), addEach(1)])
  for (const when of ['in the daemon that made them', 'after a restart']) {
    const paused = (await Ghost.list({ clientEnv })).filter(({ state }) => state === 'paused').length
    await sleep(30_000)
    const { pid } = await daemonInfo()
    const tasks = readdirSync(`/proc/${pid}/task`).map((task) =>
      readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8'),
    )
    const [processes, rss] = [tasks.join('').split(' ').length - 1, memoryMiBOf(`${pid}`, 'Rss')]
    printRow(`${paused} idle ghosts, ${when}`, `${processes} processes, daemon ${rss.toFixed(0)} MiB RSS`, {
      text: '(target: none, and under 150)',
      isMet: paused === IDLE_GHOSTS && processes === 0 && rss < 150,
    })
    await hutch(['stop'])
  }
  await purge(ghosts)
}
