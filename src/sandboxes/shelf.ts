import { sha256 } from '../store/blobs.js'
import type { Copies } from './copies.js'
import type { Registry } from './registry.js'
import type { Sandbox } from './sandbox.js'

/** A use moves a copy to the back of the queue for being dropped, but is not worth a write each time. */
const TOUCH_MS = 60_000

/**
 * Copies that save work, and can be made again: build steps, templates that have started, and sessions that have been
 * set up. Each is found by all that went into it. No project finds another's.
 */
export class Shelf {
  constructor(
    private readonly registry: Registry,
    private readonly copies: Copies,
  ) {}

  find(project: string, inputs: unknown): Sandbox | undefined {
    const found = this.#matching(project, inputs).at(-1)
    if (found && Date.now() - (found.record.usedAt ?? 0) > TOUCH_MS) found.stored.update({ usedAt: Date.now() })
    return found
  }

  /** Keeps a copy of `source`, in place of any with the same inputs. */
  keep(source: Sandbox, inputs: unknown, { memory }: { memory: boolean }): Promise<Sandbox> {
    const change = { role: 'cached', key: keyOf(inputs), usedAt: Date.now() } as const
    return this.copies.make(source, [change], { memory, durable: true }, async (copies) => {
      const [copy] = copies as [Sandbox]
      const bytes = await copy.backend.copyBytes(copy.folder)
      const replaced = this.#matching(source.record.project, inputs)
      copy.stored.update({ unfinished: false, bytes })
      for (const old of replaced) await this.registry.retire(old)
      return copy
    })
  }

  #matching(project: string, inputs: unknown): Sandbox[] {
    const key = keyOf(inputs)
    return this.registry.withRole('cached').filter(({ record }) => record.key === key && record.project === project)
  }
}

const keyOf = (inputs: unknown): string => sha256(JSON.stringify(inputs))
