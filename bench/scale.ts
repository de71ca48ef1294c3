// Whether ten times as much costs ten times as much.
import { type BackendName, type Sandbox, Session } from 'hutch'
import { clientEnv, costs, create, printTimes, sample, sampleProject, timed, untilFirstCommand } from './measure.js'

const open = (dir: string): Promise<Session> => Session.open({ dir, clientEnv, onProgress() {} })

export async function benchManyFiles(): Promise<void> {
  const [small, large] = [sampleProject(2000), sampleProject(20_000)]
  const copyIn = (dir: string, files: number) => async (): Promise<number> => {
    const start = performance.now()
    const session = await open(dir)
    await session.sandbox.commands.run('true')
    const elapsed = performance.now() - start
    await session.close()
    await Session.remove(session.id, { clientEnv })
    return elapsed / files
  }
  const [few, many] = [await sample(copyIn(small, 2000), 3), await sample(copyIn(large, 20_000), 3)]
  printTimes('vm: each of 2,000 files copied in (baseline)', few)
  printTimes('vm: each of 20,000', many, costs(many, few, 1.3))

  await using session = await open(large)
  const diffs = await sample(async () => {
    await session.sandbox.commands.run('echo changed >> 0/0.js')
    return timed(() => session.diff())
  })
  printTimes('vm: diff of one line in 20,000 files', diffs)
}

export async function benchManySandboxes(backend: BackendName): Promise<void> {
  const alive: Sandbox[] = []
  const times = await sample(
    () => untilFirstCommand(() => create({ backend, memoryMiB: backend === 'vm' ? 512 : undefined }), alive),
    50,
  )
  await Promise.all(alive.map((sandbox) => sandbox.kill()))
  const [few, many] = [times.slice(0, 5), times.slice(-5)]
  printTimes(`${backend}: create, the first 5 alive (baseline)`, few)
  printTimes(`${backend}: create, the 46th to 50th`, many, costs(many, few, 1.3))
}
