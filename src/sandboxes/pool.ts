import type { Progress } from '../protocol/events.js'
import type { Config } from '../store/config.js'
import { newId } from '../store/ids.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import type { Capacity } from './capacity.js'
import type { SandboxFactory } from './factory.js'
import type { SandboxRecord } from './records.js'
import type { Registry } from './registry.js'
import type { Sandbox } from './sandbox.js'

/** How long after a create the pool waits, so that refilling does not slow the new sandbox's first commands. */
const QUIET_MS = 1000

export interface Spare {
  sandbox: Sandbox
  /** What whoever gets it must be told. */
  notices: Progress[]
}

/** All that is fixed once a machine has started. */
const kindOf = ({ backend, templateDigest, cpus, memoryMiB, diskMiB, sudo, isolation }: SandboxRecord): string =>
  JSON.stringify([backend, templateDigest, cpus, memoryMiB, diskMiB, sudo, isolation])

/** A few started sandboxes of the kind that was last asked for. Nobody has used them, and each is handed out once. */
export class Pool {
  #spares: Spare[] = []
  #wanted: { record: SandboxRecord; at: number } | undefined
  #isWorking = false

  constructor(
    private readonly registry: Registry,
    private readonly factory: SandboxFactory,
    private readonly capacity: Capacity,
    private readonly config: () => Config,
  ) {}

  get size(): number {
    return this.#spares.length
  }

  take(record: SandboxRecord): Spare | undefined {
    this.#wanted = { record, at: Date.now() }
    const spare = this.#spares.find(
      ({ sandbox }) => sandbox.state === 'running' && kindOf(sandbox.record) === kindOf(record),
    )
    this.#spares = this.#spares.filter((other) => other !== spare)
    return spare
  }

  /** Empties it until the next create. */
  async drain(): Promise<void> {
    this.#wanted = undefined
    this.#spares = []
    await Promise.all(
      this.registry.all().flatMap((one) => (one.record.role === 'spare' ? this.registry.remove(one) : [])),
    )
  }

  /** Takes one step towards what the pool should hold. Call it often, while no sandbox is being made. */
  async tend(): Promise<void> {
    if (this.#isWorking || !this.#wanted || Date.now() - this.#wanted.at < QUIET_MS) return
    const { record, at } = this.#wanted
    const { pool, sandbox } = this.config()
    const memoryMiB = record.memoryMiB ?? sandbox.memoryMiB
    const isInUse = Date.now() - at < pool.idleMs
    let room = isInUse ? Math.min(pool.size, Math.floor(pool.memoryMiB / memoryMiB)) : 0
    while (room > 0 && !this.capacity.hasRoom(room, memoryMiB)) room--

    const fits = ({ sandbox }: Spare, index: number): boolean =>
      index < room && sandbox.state === 'running' && kindOf(sandbox.record) === kindOf(record)
    const unwanted = this.#spares.filter((spare, index) => !fits(spare, index))
    this.#spares = this.#spares.filter(fits)
    this.#isWorking = true
    try {
      await Promise.all(unwanted.map(({ sandbox }) => this.registry.remove(sandbox)))
      if (this.#spares.length < room) {
        const spare = await this.#make(record)
        this.#spares.push(spare)
      } else if (!isInUse && this.#wanted?.at === at) this.#wanted = undefined
    } catch {
      // The next create meets the same failure, and has someone to tell.
      this.#wanted = undefined
    } finally {
      this.#isWorking = false
    }
  }

  /** It stays `unfinished` until it is handed out, so no list has it and no later daemon keeps it. */
  #make(like: SandboxRecord): Promise<Spare> {
    const id = newId()
    const record: SandboxRecord = {
      ...like,
      id,
      folder: id,
      role: 'spare',
      project: LOCAL_PROJECT,
      envs: {},
      metadata: {},
      grant: undefined,
    }
    return this.registry.add([record], async (added) => {
      const [sandbox] = added as [Sandbox]
      const notices: Progress[] = []
      await this.factory.makeFolder(sandbox)
      await using _ = sandbox.hold((progress) => progress.level === 'notice' && notices.push(progress))
      // Reads the shell from disk, and has an emulator translate all that a command needs.
      for (let run = 0; run < 6; run++) await sandbox.call('commands.start', { command: 'true', timeoutMs: 60_000 })
      return { sandbox, notices }
    })
  }
}
