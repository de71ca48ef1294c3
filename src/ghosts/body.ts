import type { CreateSession } from '../protocol/api.js'
import type { GrantRequest, Variables } from '../protocol/network-api.js'
import type { Template } from '../sandboxes/factory.js'
import { dropMemory } from '../sandboxes/retention.js'
import type { Session } from '../sessions/session.js'
import type { Job } from '../templates/image-cache.js'
import type { Conversations } from './conversations.js'
import type { Identity } from './identity.js'
import type { Occupant } from './room.js'
import type { Surroundings } from './surroundings.js'
import { Copy } from './vault/copy.js'
import type { Vault } from './vault/vault.js'

interface Awake {
  session: Session
  copy: Copy
  holdId: string
  place: Disposable
}

/** A ghost's current session and its sandbox. Its caller makes one change at a time. */
export class Body {
  #awake: Awake | undefined

  constructor(
    private readonly home: Surroundings,
    private readonly ghost: Identity,
    private readonly conversations: Conversations,
    private readonly vault: Vault,
    private readonly occupant: Occupant,
  ) {}

  get awake(): Readonly<Awake> | undefined {
    return this.#awake
  }

  /** Whether its disk may have changes that the vault lacks. */
  get isUnsaved(): boolean {
    const { sessionId } = this.ghost.record
    return (
      sessionId !== null &&
      this.conversations.notes(sessionId).isUnsaved === true &&
      this.conversations.open(sessionId).ready
    )
  }

  /** Whether its sandbox was made with other settings than it has now. */
  get isOutdated(): boolean {
    const { sessionId } = this.ghost.record
    return sessionId !== null && this.conversations.notes(sessionId).machine !== JSON.stringify(this.#machine)
  }

  /** Starts the sandbox, with a copy of the vault and with the hosts and secrets that the ghost has now. */
  async wake(variables: Variables, job: Job): Promise<Awake> {
    const wasSaved = !this.isUnsaved
    const awake = this.#awake ?? (await this.#hold(job))
    try {
      if (!awake.session.ready) await awake.copy.furnish(job.signal)
      await awake.session.sandbox.start(job.signal)
      await this.regrant(variables, job)
      this.#awake = awake
      return awake
    } catch (error) {
      await this.#release(awake, { isSaved: wasSaved })
      throw error
    }
  }

  /** Gives the current sandbox the hosts and secrets of the settings, at once. `afresh` reads each secret again. */
  async regrant(variables: Variables, job: Job, { afresh = false } = {}): Promise<void> {
    const session = this.conversations.current
    if (!session) return
    const { network, secrets } = this.ghost.terms
    const given = this.conversations.notes(session.info.id)
    const wanted = { network: JSON.stringify(network), secrets: JSON.stringify(secrets) }
    const all = {
      ...Object.fromEntries(Object.keys(session.sandbox.egress.info.secrets).map((name) => [name, null])),
      ...secrets,
    }
    const request: GrantRequest = {
      // New rules end the approvals that it has, so the same ones are not given again.
      ...(given.network !== wanted.network && { network }),
      ...((afresh || given.secrets !== wanted.secrets) && Object.keys(all).length > 0 && { secrets: all, variables }),
    }
    await (await this.home.sandboxes.grants.forChange(request, this.ghost.record.tenant))(session.sandbox, job)
    this.conversations.note(session.info.id, wanted)
  }

  /** Frees the machine, with its memory saved. What cannot be committed now stays on its disk, marked as unsaved. */
  async pause(): Promise<void> {
    const awake = this.#awake
    if (!awake) return
    const isSaved = await awake.copy.take('between turns').then(
      () => true,
      () => false,
    )
    await awake.session.sandbox.rest().catch(() => {})
    await this.#release(awake, { isSaved })
  }

  /** Commits its changes and ends its processes. It stops even if the first fails, and then throws. */
  async stop(cause: string, job: Job): Promise<void> {
    let isSaved = false
    try {
      for (const text of await this.save(cause, job)) job.onProgress({ level: 'notice', text })
      isSaved = true
    } finally {
      if (this.#awake) await this.#release(this.#awake, { isSaved })
      const { current } = this.conversations
      if (current) await dropMemory(current.sandbox)
    }
  }

  /** Commits all that the current session's copy has, even if it has to be woken for that. */
  async save(cause: string, job: Job): Promise<string[]> {
    if (!this.#awake && this.isUnsaved) this.#awake = await this.#hold(job)
    return (await this.#awake?.copy.take(cause)) ?? []
  }

  /** A new session, which is not yet the current one. */
  async begin(job: Job): Promise<Session> {
    const { tenant } = this.ghost.record
    const session = await this.#withTemplate((request, template) =>
      this.home.sessions.create({ ...request, ghostId: this.ghost.id }, tenant, job, template),
    )
    this.conversations.note(session.info.id, { machine: JSON.stringify(this.#machine) })
    return session
  }

  /** Gives a session that is at rest a new sandbox, of the settings as they are now. */
  async rehouse(old: Session, job: Job): Promise<Session> {
    const session = await this.#withTemplate((request, template) =>
      this.home.sessions.rehouse(old, request, this.ghost.record.tenant, job, template),
    )
    this.conversations.note(session.info.id, { machine: JSON.stringify(this.#machine), network: '', secrets: '' })
    return session
  }

  get #machine(): Partial<CreateSession> {
    const { template, backend, cpus, memoryMiB, diskMiB, sudo } = this.ghost.terms
    return { template, backend, cpus, memoryMiB, diskMiB, sudo }
  }

  #withTemplate<T>(work: (request: CreateSession, template: Template) => Promise<T>): Promise<T> {
    const { template, backend, harness } = this.ghost.terms
    const request = { ...this.#machine, harness, dir: this.ghost.vaultFolder, network: { allow: [] } }
    return this.home.catalogue.lend(template, backend, this.ghost.record.tenant, (found) => work(request, found))
  }

  async #hold(job: Job): Promise<Awake> {
    const { home, ghost, conversations } = this
    const memoryMiB = ghost.terms.memoryMiB ?? home.config().sandbox.memoryMiB
    const place = await home.room.enter(this.occupant, memoryMiB, job)
    try {
      let session = conversations.current
      // Its copy may have been cut off halfway, so it starts afresh.
      if (session && !session.ready) session = await this.rehouse(session, job)
      session ??= await this.begin(job)
      if (session.info.id !== ghost.record.sessionId) conversations.makeCurrent(session.info.id)
      conversations.note(session.info.id, { isUnsaved: true })
      session.sandbox.howToAllow = (rule) => `"hutch ghost set ${ghost.name} --allow ${rule}"`
      const copy = new Copy(this.vault, session, conversations, ghost.name)
      return { session, copy, place, holdId: home.sessions.hold(session, job.onProgress) }
    } catch (error) {
      place[Symbol.dispose]()
      throw error
    }
  }

  async #release({ session, holdId, place }: Awake, { isSaved }: { isSaved: boolean }): Promise<void> {
    using _ = place
    this.#awake = undefined
    await this.home.sessions.release(holdId)
    if (isSaved) this.conversations.note(session.info.id, { isUnsaved: false })
  }
}
