import type { Progress } from '../protocol/events.js'
import type { Config } from '../store/config.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import type { Capacity } from './capacity.js'
import type { Plan } from './factory.js'
import { blank, kindOf, type Origins } from './origins.js'
import type { Registry } from './registry.js'
import type { Sandbox } from './sandbox.js'

/** How long after a create the pool waits, so that refilling does not slow the new sandbox's first commands. */
const QUIET_MS = 1000

export interface Spare {
  sandbox: Sandbox
  /** What whoever gets it must be told. */
  notices: Progress[]
}

/** A few started sandboxes of the kind that was last asked for. Nobody has used them, and each is handed out once. */
export class Pool {
  #spares: Spare[] = []
  #wanted: { plan: Plan; at: number } | undefined
  #isWorking = false

  constructor(
    private readonly registry: Registry,
    private readonly origins: Origins,
    private readonly capacity: Capacity,
    private readonly config: () => Config,
  ) {}

  get size(): number {
    return this.#spares.length
  }

  take(plan: Plan): Spare | undefined {
    const { record } = plan
    this.#wanted = { plan, at: Date.now() }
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
    const { plan, at } = this.#wanted
    const { record, origin } = plan
    const { pool, sandbox } = this.config()
    const memoryMiB = record.memoryMiB ?? sandbox.memoryMiB
    const isInUse = Date.now() - at < pool.idleMs && !origin?.record.unfinished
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
        const spare = await this.registry.borrowing(() => this.#make(plan))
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
  #make(like: Plan): Promise<Spare> {
    const { record, origin } = blank(like, 'spare')
    return this.origins.make({ record: { ...record, project: LOCAL_PROJECT }, origin }, async (sandbox) => {
      const notices: Progress[] = []
      await using _ = sandbox.hold((progress) => progress.level === 'notice' && notices.push(progress))
      await sandbox.startOrFail(sandbox.ended)
      // Reads the shell from disk, and has an emulator translate all that a command needs.
      for (let run = 0; run < 6; run++) await sandbox.call('commands.start', { command: 'true', timeoutMs: 60_000 })
      return { sandbox, notices }
    })
  }
}
