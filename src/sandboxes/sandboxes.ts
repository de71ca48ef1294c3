import { HutchError } from '../protocol/errors.js'
import type { SandboxFilter, SandboxPage } from '../protocol/sandbox-api.js'
import type { Database } from '../store/database.js'
import { findByPrefix } from '../store/ids.js'
import { LOCAL_PROJECT, type Projects } from '../store/projects.js'
import type { Job } from '../templates/image-cache.js'
import type { Capacity } from './capacity.js'
import type { SandboxFactory, SandboxRequest, Tenant } from './factory.js'
import { StoredRecord } from './records.js'
import type { Sandbox } from './sandbox.js'

const DEFAULT_LIFETIME_MS = 5 * 60_000

interface Entry {
  sandbox: Sandbox
  stored: StoredRecord
  /** It is still being made, and has neither a lifetime nor a place in any list. */
  isNew?: boolean
  removal?: Promise<void>
}

/** Every sandbox of a home, running or not. */
export class Sandboxes {
  /** Oldest first. */
  readonly #entries = new Map<string, Entry>()
  #planning = 0

  constructor(
    private readonly db: Database,
    private readonly factory: SandboxFactory,
    private readonly capacity: Capacity,
    private readonly projects: Projects,
  ) {
    for (const stored of StoredRecord.all(db))
      this.#entries.set(stored.value.id, { stored, sandbox: factory.load(stored) })
  }

  /** Makes a sandbox and starts it. A session's starts when it is first held. */
  async create(request: SandboxRequest, tenant: Tenant, job: Job): Promise<Sandbox> {
    const entry = await this.#record(request, tenant, job)
    const { sandbox, stored } = entry
    try {
      await this.factory.makeFolder(sandbox.record)
      if (!request.forSession) {
        await using _ = sandbox.hold(job.onProgress)
        await sandbox.start(job.signal)
        stored.update({ expiresAt: Date.now() + (request.timeoutMs ?? DEFAULT_LIFETIME_MS) })
      }
    } catch (error) {
      await this.#remove(entry, KILLED)
      throw error
    }
    entry.isNew = false
    this.projects.countCreation(tenant.project)
    return sandbox
  }

  /** By its id, or by a start of it that no other has. Another project's is as good as none. */
  find(reference: string, project: string): Sandbox {
    const matching = (prefix: string): Entry[] =>
      this.#visibleTo(project).filter(
        ({ sandbox: { id, record } }) => id === prefix || (id.startsWith(prefix) && record.expiresAt !== null),
      )
    const hint =
      'It may have been killed, or have reached the end of its lifetime. "hutch sandbox list" shows the rest.'
    return findByPrefix(reference, matching, 'sandbox', hint).sandbox
  }

  /** Newest first, without those of sessions. */
  list({ state, metadata = {}, limit, cursor }: SandboxFilter, project: string): SandboxPage {
    const before = cursor === undefined ? Infinity : readCursor(cursor)
    const matches = this.#visibleTo(project)
      .filter(({ stored: { seq, value } }) => seq < before && value.expiresAt !== null)
      .filter(({ sandbox }) => Object.entries(metadata).every(([key, value]) => sandbox.record.metadata[key] === value))
      .filter(({ sandbox }) => state === undefined || sandbox.state === state)
      .reverse()
    const last = matches.length > limit ? matches[limit - 1] : undefined
    const nextCursor = last && Buffer.from(`before:${last.stored.seq}`).toString('base64url')
    return { items: matches.slice(0, limit).map(({ sandbox }) => sandbox.info), nextCursor }
  }

  /** Lets it live for `ms` from now. */
  setLifetime(sandbox: Sandbox, ms: number): void {
    requireOwnLifetime(sandbox)
    this.#entries.get(sandbox.id)?.stored.update({ expiresAt: Date.now() + ms })
  }

  kill(sandbox: Sandbox): Promise<void> {
    requireOwnLifetime(sandbox)
    return this.remove(sandbox.id)
  }

  /** Stops a sandbox, also a session's, and removes it with its disk. */
  async remove(id: string): Promise<void> {
    const entry = this.#entries.get(id)
    if (entry) await this.#remove(entry, KILLED)
  }

  /** Removes those whose time is up. It goes by the calendar, so neither a restart nor a sleeping host extends a life. */
  async removeExpired(): Promise<void> {
    const expired = [...this.#entries.values()].filter((entry) => !entry.isNew && isExpired(entry))
    await Promise.all(expired.map((entry) => this.#remove(entry, EXPIRED)))
  }

  all(): Sandbox[] {
    return [...this.#entries.values()].map(({ sandbox }) => sandbox)
  }

  diskMiBOf(project: string): number {
    const own = [...this.#entries.values()].filter(
      ({ stored, removal }) => stored.value.project === project && !removal,
    )
    return own.reduce((sum, { stored }) => sum + (stored.value.diskMiB ?? 0), 0)
  }

  /** Whether a sandbox stands on this build of a template, or may be about to. */
  uses(templateDigest: string): boolean {
    return this.#planning > 0 || this.all().some(({ record }) => record.templateDigest === templateDigest)
  }

  /** Stops every sandbox, with its disk written out. */
  async stopAll(): Promise<void> {
    const stop = ({ sandbox, removal }: Entry): Promise<void> => removal ?? sandbox.end(DAEMON_STOPPED, { sync: true })
    await Promise.allSettled([...this.#entries.values()].map(stop))
  }

  async #record(request: SandboxRequest, tenant: Tenant, job: Job): Promise<Entry> {
    this.#planning += 1
    try {
      const record = await this.factory.plan(request, tenant, job)
      this.capacity.requireQuota(
        record.project,
        'diskMiB',
        record.diskMiB && this.diskMiBOf(record.project) + record.diskMiB,
      )
      const stored = StoredRecord.insert(this.db, record)
      const entry = { stored, sandbox: this.factory.load(stored), isNew: true }
      this.#entries.set(record.id, entry)
      return entry
    } finally {
      this.#planning -= 1
    }
  }

  #visibleTo(project: string): Entry[] {
    return [...this.#entries.values()].filter(
      (entry) => !entry.isNew && !isExpired(entry) && [LOCAL_PROJECT, entry.stored.value.project].includes(project),
    )
  }

  #remove(entry: Entry, reason: HutchError): Promise<void> {
    const { sandbox, stored } = entry
    entry.removal ??= (async () => {
      stored.update({ expiresAt: 0 })
      await sandbox.end(reason, { sync: false })
      // If this fails, the record stays, and the next daemon tries again.
      await this.factory.removeFolder(stored.value).finally(() => this.#entries.delete(sandbox.id))
      stored.delete()
    })()
    return entry.removal
  }
}

const KILLED = new HutchError('sandbox_stopped', 'The sandbox was killed.', 'Create another.')
const EXPIRED = new HutchError(
  'sandbox_stopped',
  'The sandbox reached the end of its lifetime.',
  'Give it a longer timeoutMs.',
)
const DAEMON_STOPPED = new HutchError('sandbox_stopped', 'The daemon has stopped.', 'The next use starts both again.')

const isExpired = ({ stored: { value } }: Entry): boolean => value.expiresAt !== null && value.expiresAt <= Date.now()

function requireOwnLifetime({ id, record }: Sandbox): void {
  if (record.expiresAt !== null) return
  throw new HutchError('conflict', `The sandbox ${id} lasts as long as its session.`, 'Close or remove the session.')
}

function readCursor(cursor: string): number {
  const [, seq] = /^before:(\d+)$/.exec(Buffer.from(cursor, 'base64url').toString()) ?? []
  if (seq) return Number(seq)
  throw new HutchError('invalid_argument', 'The cursor is not one that a list gave.', 'Start again without one.')
}
