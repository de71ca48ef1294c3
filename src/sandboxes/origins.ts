// Where a new sandbox's disk and memory come from.
import { deferred, until } from '../protocol/deadline.js'
import { newId } from '../store/ids.js'
import type { Job } from '../templates/image-cache.js'
import type { Plan, SandboxFactory } from './factory.js'
import type { SandboxRecord } from './records.js'
import type { Registry } from './registry.js'
import type { Sandbox } from './sandbox.js'
import { hasStartup } from './services.js'
import type { Shelf } from './shelf.js'

/** All that is fixed once a machine has started. */
export function kindOf(record: SandboxRecord): string {
  const { backend, templateDigest, templateVersion, originId, cpus, memoryMiB, diskMiB, sudo, isolation } = record
  return JSON.stringify([backend, templateDigest, templateVersion, originId, cpus, memoryMiB, diskMiB, sudo, isolation])
}

/** The same, for nobody in particular. */
export function blank({ record, origin }: Plan, role: 'spare' | 'build'): Plan {
  const id = newId()
  return { record: { ...record, id, folder: id, role, envs: {}, metadata: {}, grant: undefined }, origin }
}

export class Origins {
  /** Those whose templates are starting for the first time, by the key of the copy that will be kept. */
  readonly #starting = new Map<string, Promise<void>>()

  constructor(
    private readonly registry: Registry,
    private readonly factory: SandboxFactory,
    private readonly shelf: Shelf,
  ) {}

  /** Makes the sandbox, and has `finish` put it to use. If that fails, it is removed. */
  make<T>({ record, origin }: Plan, finish: (sandbox: Sandbox) => Promise<T>): Promise<T> {
    return this.registry.add([{ ...record, epoch: origin?.record.epoch ?? 0 }], async (added) => {
      const [sandbox] = added as [Sandbox]
      await this.factory.makeFolder(sandbox)
      await origin?.copyTo([sandbox.folder], { memory: true, durable: false, diskMiB: record.diskMiB })
      return finish(sandbox)
    })
  }

  /** The same sandbox, from a snapshot of its template when that was ready. The first of each size and project takes it. */
  async started(plan: Plan, job: Job): Promise<Plan> {
    const { record } = plan
    if (!hasStartup(record.startup) || !this.factory.savesMemory(record)) return plan
    const inputs = ['started', record.project, kindOf(record), this.factory.runtimeVersion]
    const key = JSON.stringify(inputs)
    while (this.#starting.has(key)) await until(this.#starting.get(key) as Promise<void>, job.signal)
    const found = this.shelf.find(record.project, inputs)
    if (found) return { record, origin: found }

    const over = deferred()
    this.#starting.set(key, over.promise)
    try {
      job.onProgress({ level: 'step', text: `Starting the template ${record.template}, to save it when it is ready` })
      return {
        record,
        origin: await this.tryOut(plan, job, (sandbox) => this.shelf.keep(sandbox, inputs, { memory: true })),
      }
    } finally {
      this.#starting.delete(key)
      over.resolve()
    }
  }

  /** Starts a sandbox like this one, with no network, for as long as `use` needs it. */
  tryOut<T>(plan: Plan, job: Job, use: (sandbox: Sandbox) => Promise<T>): Promise<T> {
    return this.make(blank(plan, 'build'), async (sandbox) => {
      await using _ = sandbox.hold((progress) => progress.level !== 'notice' && job.onProgress(progress))
      await sandbox.startOrFail(job.signal)
      const result = await use(sandbox)
      await this.registry.remove(sandbox)
      return result
    })
  }
}
