import { until } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import type { OnProgress } from '../../protocol/events.js'
import { inline } from '../../protocol/plain-text.js'
import type { SandboxInfo } from '../../protocol/sandbox-api.js'
import { Client } from '../client.js'
import type { ConnectionOptions } from '../endpoint.js'
import { type CreateOptions, Sandbox } from '../sandbox/sandbox.js'
import type { Call } from './call.js'
import { Tether } from './tether.js'

export const MAX_SANDBOXES = 16
export const MAX_LISTED = 100

/** A new sandbox's lifetime until it is tethered, in case this process dies in between. */
const UNTETHERED_MS = 60_000

/** Of every sandbox that the tools make. The model can choose a template and variables, and nothing else. */
export type SandboxTerms = Pick<
  CreateOptions,
  'backend' | 'cpus' | 'memoryMiB' | 'diskMiB' | 'sudo' | 'capabilities' | 'envs' | 'metadata' | 'network' | 'secrets'
> & {
  /** Default: `code-interpreter`, which can plot. */
  template?: string
}

export interface HoldingsOptions {
  connection: ConnectionOptions
  terms: SandboxTerms & { template: string }
  /** A sandbox that exists, as the default one. */
  lent: string | undefined
  borrow: boolean
  /** Aborts when the toolkit is closed. */
  signal: AbortSignal
}

type Job = Pick<Call, 'signal' | 'onProgress'>

export const isGone = (error: unknown): boolean => HutchError.from(error).code === 'not_found'

/** The sandboxes of one toolkit: its default one, the others that it has made, and those that it borrows. */
export class Holdings {
  readonly #made = new Map<string, Tether>()
  /** Each start that is under way, with how many sandboxes it is to give. */
  readonly #starts = new Map<Promise<unknown>, number>()
  #defaultId: string | undefined
  #defaultStart: Promise<string> | undefined
  #onDefaultProgress: OnProgress = () => {}

  constructor(private readonly options: HoldingsOptions) {
    this.#defaultId = options.lent
  }

  isOwn(id: string): boolean {
    return this.#made.has(id)
  }

  isDefault(id: string): boolean {
    return this.#defaultId !== undefined && id.startsWith(this.#defaultId)
  }

  /** The sandbox that a call names, or else the default one, running. */
  async use(reference: string | undefined, { signal, onProgress }: Job): Promise<Sandbox> {
    const id = reference ? this.#admitted(reference) : await this.#default({ signal, onProgress })
    try {
      const sandbox = await Sandbox.connect(id, { ...this.options.connection, signal, onProgress })
      await this.#made.get(sandbox.id)?.renew()
      return sandbox
    } catch (error) {
      if (!isGone(error) || !this.#made.has(id)) throw error
      this.#forget(id)
      if (reference) throw error
      // A model that silently got a new one would look for its files in vain.
      const message = `The default sandbox ${id} has gone with its files: it was killed, or not used for a day.`
      throw new HutchError('not_found', message, 'Call again, which makes a new one.')
    }
  }

  async create({ template, envs }: Pick<SandboxTerms, 'template' | 'envs'>, job: Job): Promise<Sandbox> {
    const { connection, terms } = this.options
    const options = { ...connection, ...terms, envs: { ...terms.envs, ...envs }, timeoutMs: UNTETHERED_MS }
    const { signal, onProgress } = job
    const [sandbox] = await this.#adopt(1, async () => [
      await Sandbox.create(template || terms.template, { ...options, signal, onProgress }),
    ])
    return sandbox as Sandbox
  }

  fork(source: Sandbox, count: number, { signal }: Job): Promise<Sandbox[]> {
    return this.#adopt(count, () => source.fork({ count, signal, timeoutMs: UNTETHERED_MS, onTimeout: 'kill' }))
  }

  /** Returns its id, if there was such a sandbox. The default one is not made in order to be killed. */
  async kill(reference: string | undefined): Promise<string | undefined> {
    const named = reference ? this.#admitted(reference) : (this.#defaultId ?? (await this.#defaultStart))
    if (named === undefined) return undefined
    const id = (await this.#describe(named))?.id
    if (id && this.options.lent && this.isDefault(id))
      throw new HutchError('permission_denied', `The sandbox ${id} is only lent to these tools.`, 'Its owner ends it.')
    if (id) await Sandbox.kill(id, this.options.connection)
    this.#forget(id ?? named)
    return id
  }

  /** Newest first. */
  async list(cursor: string | undefined): Promise<{ items: SandboxInfo[]; nextCursor?: string | undefined }> {
    const { connection, lent, borrow } = this.options
    if (borrow) {
      const items = await Sandbox.list({ ...connection, limit: MAX_LISTED, cursor })
      return { items, nextCursor: items.nextCursor }
    }
    const ids = [...(lent ? [lent] : []), ...this.#made.keys()].reverse()
    return { items: (await Promise.all(ids.map((id) => this.#describe(id)))).flatMap((info) => info ?? []) }
  }

  /** Kills those that it has made. Where that is refused, as for a key that has been revoked, the cut tether does it. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#starts.keys())
    await Promise.allSettled([...this.#made.keys()].map((id) => Sandbox.kill(id, this.options.connection)))
    for (const id of this.#made.keys()) this.#forget(id)
  }

  /** Its start belongs to no call, so a client that gives up on a first build loses none of it. */
  async #default({ signal, onProgress }: Job): Promise<string> {
    if (this.#defaultId) return this.#defaultId
    this.#onDefaultProgress = onProgress
    this.#defaultStart ??= this.create({}, { ...this.options, onProgress: (step) => this.#onDefaultProgress(step) })
      .then(({ id }) => {
        this.#defaultId = id
        return id
      })
      .finally(() => {
        this.#defaultStart = undefined
      })
    return until(this.#defaultStart, signal)
  }

  async #adopt(count: number, start: () => Promise<Sandbox[]>): Promise<Sandbox[]> {
    if (this.#count + count > MAX_SANDBOXES) await this.#forgetGone()
    if (this.#count + count > MAX_SANDBOXES) {
      const message = `These tools keep ${MAX_SANDBOXES} sandboxes at most, and have ${this.#count}.`
      throw new HutchError('limit_exceeded', message, 'End some with kill_sandbox.')
    }
    const starting = start()
    this.#starts.set(starting, count)
    let sandboxes: Sandbox[]
    try {
      sandboxes = await starting
    } finally {
      this.#starts.delete(starting)
    }
    for (const { id } of sandboxes) this.#made.set(id, new Tether(Client.for(this.options.connection), id))
    await Promise.all(sandboxes.map(({ id }) => this.#made.get(id)?.renew()))
    return sandboxes
  }

  get #count(): number {
    return [...this.#starts.values()].reduce((sum, count) => sum + count, this.#made.size)
  }

  async #forgetGone(): Promise<void> {
    for (const [id, { isTaut }] of this.#made)
      if (!isTaut && id !== this.#defaultId && !(await this.#describe(id))) this.#forget(id)
  }

  #forget(id: string): void {
    this.#made.get(id)?.cut()
    if (this.#made.delete(id) && id === this.#defaultId) this.#defaultId = undefined
  }

  #admitted(reference: string): string {
    if (this.options.borrow || this.isOwn(reference) || this.isDefault(reference)) return reference
    const message = `There is no sandbox "${inline(reference)}" among those of these tools.`
    throw new HutchError('not_found', message, 'list_sandboxes shows them.')
  }

  #describe(id: string): Promise<SandboxInfo | undefined> {
    return Sandbox.info(id, this.options.connection).catch((error) =>
      isGone(error) ? undefined : Promise.reject(error),
    )
  }
}
