import type { CheckpointInfo, Diff, SessionInfo } from '../protocol/api.js'
import type { Spending } from '../protocol/budget-api.js'
import { onAbort } from '../protocol/deadline.js'
import { HutchError, rethrow } from '../protocol/errors.js'
import type { SessionEvent } from '../protocol/events.js'
import type { LeftOut } from '../protocol/schemas.js'
import { decide } from './approvals.js'
import { Client } from './client.js'
import type { ConnectionOptions } from './endpoint.js'
import { type ApplyResult, applyChanges } from './folder/apply.js'
import { Source } from './folder/source.js'
import { grantRequest } from './grant.js'
import { SessionHold } from './hold.js'
import { toStderr } from './progress.js'
import { Repository } from './repository/repository.js'
import { routeOf } from './routes.js'
import { Link } from './sandbox/link.js'
import { Sandbox } from './sandbox/sandbox.js'
import type { OpenOptions, ResumeOptions, TurnOptions } from './session-options.js'
import { providerVariables } from './variables.js'

/** A conversation with an agent that works on a copy of a folder, in a sandbox. */
export class Session implements AsyncDisposable {
  readonly id: string
  /** The folder that was copied in, and that `apply` writes to. */
  readonly dir: string
  readonly sandbox: Sandbox
  /** The files that `open` did not copy in, and why. */
  readonly leftOut: readonly LeftOut[]
  readonly #client: Client
  readonly #hold: SessionHold
  readonly #options: ResumeOptions
  /** The last diff that was handed out, until the owner does something that would change it. */
  #reviewed: Diff | undefined
  #closing: Promise<void> | undefined

  private constructor(client: Client, hold: SessionHold, options: ResumeOptions, leftOut: LeftOut[]) {
    this.#client = client
    this.#hold = hold
    this.#options = options
    this.id = hold.session.id
    this.dir = hold.session.dir
    this.leftOut = leftOut
    const onChange = (): void => {
      this.#reviewed = undefined
    }
    this.sandbox = new Sandbox(new Link(hold.session.sandboxId, () => this.#connection(), onChange), {
      onProgress: options.onProgress,
    })
  }

  /** Starts a sandbox and copies a folder into it. The folder itself is untouched until `apply`. */
  static async open(options: OpenOptions = {}): Promise<Session> {
    const { signal, onProgress = toStderr, repositoryConfig = true } = options
    const client = Client.for(options)
    const source = await Source.scan(options.dir ?? '.', {
      include: [options.include ?? []].flat(),
      exclude: client.home,
    }).catch(rethrow)
    const repository = repositoryConfig ? await Repository.at(source.root, client.home).catch(rethrow) : undefined
    const wanted = (await repository?.complete(options, client, source.paths).catch(rethrow)) ?? options
    const { model, harness, backend, sudo, budget, template, cpus, memoryMiB, diskMiB, envs, setup, services } = wanted
    const json = {
      ...{ dir: source.root, model, harness, backend, sudo, budget, ...grantRequest(client, wanted) },
      ...{ template, cpus, memoryMiB, diskMiB, envs, setup, services },
    }
    const hold = await SessionHold.take(client, { path: '/sessions', json, onProgress, signal })
    try {
      await client.json('PUT', `/sessions/${hold.session.id}/source`, { bytes: source.packets(), signal })
    } catch (error) {
      await hold.release()
      throw error
    }
    for (const text of source.notices()) onProgress({ level: 'notice', text })
    return new Session(client, hold, options, source.leftOut)
  }

  /** Brings back an earlier session, with its files and conversation. Any unique start of its id will do. */
  static async resume(id: string, options: ResumeOptions = {}): Promise<Session> {
    const { network, secrets, budget, signal, onProgress = toStderr } = options
    const client = Client.for(options)
    const hold = await SessionHold.take(client, { path: `${routeOf('session', id)}/holds`, onProgress, signal })
    const session = new Session(client, hold, options, [])
    try {
      if (network || secrets) await session.sandbox.updateNetwork({ ...network, secrets })
      if (budget) await client.json('PUT', `/sessions/${session.id}/budget`, { json: budget })
      return session
    } catch (error) {
      await session.close()
      throw error
    }
  }

  /** Every stored session, newest first. */
  static async list(options: ConnectionOptions = {}): Promise<SessionInfo[]> {
    return Client.for(options).json('GET', '/sessions')
  }

  /** Deletes a session that nobody has open, with any changes that were not applied. */
  static async remove(id: string, options: ConnectionOptions = {}): Promise<void> {
    await Client.for(options).json('DELETE', routeOf('session', id))
  }

  /** These four do what their namesakes do, without opening the session. */
  static async checkpoints(id: string, options: ConnectionOptions = {}): Promise<CheckpointInfo[]> {
    return Client.for(options).json('GET', `${routeOf('session', id)}/checkpoints`)
  }

  static async spending(id: string, options: ConnectionOptions = {}): Promise<Spending> {
    return Client.for(options).json('GET', `${routeOf('session', id)}/budget`)
  }

  static async rewind(id: string, turn: number, options: ConnectionOptions = {}): Promise<void> {
    await Client.for(options).json('POST', `${routeOf('session', id)}/rewind`, { json: { turn } })
  }

  static async fork(
    id: string,
    { turn, count, ...options }: { turn?: number; count?: number } & ConnectionOptions = {},
  ): Promise<SessionInfo[]> {
    return Client.for(options).json('POST', `${routeOf('session', id)}/forks`, { json: { turn, count } })
  }

  /**
   * Sends a message, and yields what happens up to and including `done`. A turn that fails yields `error` first, and
   * does not throw. Leaving the loop early cancels the turn.
   */
  async *turn(prompt: string, { signal, maxSteps, timeoutMs }: TurnOptions = {}): AsyncGenerator<SessionEvent, void> {
    const client = this.#connection()
    const { model, approveHost } = this.#options
    const json = {
      prompt,
      model,
      maxSteps,
      timeoutMs,
      askHosts: approveHost !== undefined,
      variables: await providerVariables(client),
    }
    this.#reviewed = undefined
    const events = await client.stream<SessionEvent>('POST', `/sessions/${this.id}/turns`, { json })

    const over = new AbortController()
    let cancelling: Promise<unknown> | undefined
    const cancel = (): void => {
      over.abort()
      cancelling ??= client
        .withoutStarting()
        .json('POST', `/sessions/${this.id}/cancel`)
        .catch(() => {})
    }
    let running = true
    using _ = onAbort(signal, () => running && cancel())
    try {
      for await (const { head: event } of events) {
        running = event.kind !== 'done'
        yield event
        if (event.kind === 'approval' && !over.signal.aborted) void this.#decide(event, over.signal)
      }
    } finally {
      if (running) cancel()
      over.abort()
      await cancelling
    }
  }

  /** What has changed in the sandbox since the folder was copied in, or since the last `apply`. */
  async diff({ signal }: { signal?: AbortSignal } = {}): Promise<Diff> {
    this.#reviewed = await this.#connection().json<Diff>('POST', `/sessions/${this.id}/diffs`, { signal })
    return this.#reviewed
  }

  /**
   * Brings changes into the folder, all of them or none, merging with what has changed there meanwhile. It applies
   * exactly `diff`. The default is the one that `diff()` last gave, or a new one if a turn or command came after that.
   */
  async apply(diff?: Pick<Diff, 'id'>): Promise<ApplyResult> {
    const { id } = diff ?? this.#reviewed ?? (await this.diff())
    const route = `/sessions/${this.id}/diffs/${encodeURIComponent(id)}`
    const client = this.#connection()
    const result = await applyChanges(this.dir, await client.stream('GET', `${route}/content`)).catch(
      async (thrown) => {
        const error = HutchError.from(thrown)
        await client.json('POST', `${route}/refused`, { json: { code: error.code } }).catch(() => {})
        throw error
      },
    )
    this.#reviewed = undefined
    await client.json('POST', `${route}/applied`)
    return result
  }

  /** What it and its forks have spent between them, and their budget. */
  spending(): Promise<Spending> {
    return Session.spending(this.id, this.#options)
  }

  /** The turns that `rewind` and `fork` can go to, oldest first. */
  checkpoints(): Promise<CheckpointInfo[]> {
    return Session.checkpoints(this.id, this.#options)
  }

  /** Returns files and conversation to how they were after `turn`, and ends the sandbox's processes. 0 is the start. */
  async rewind(turn: number): Promise<void> {
    this.#reviewed = undefined
    await this.#connection().json('POST', `/sessions/${this.id}/rewind`, { json: { turn } })
  }

  /** Opens a new session with this one's files and conversation, as they stand or as they were after `turn`. */
  async fork({ turn }: { turn?: number } = {}): Promise<Session> {
    const [fork] = await Session.fork(this.id, { ...this.#options, turn })
    // It has what this session has by now, which may no longer be what that was opened with.
    const { signal, network, secrets, budget, ...options } = this.#options
    return Session.resume(fork?.id ?? '', options)
  }

  /** Stops the sandbox, unless another client holds the session too. Its files and conversation are kept. */
  close(): Promise<void> {
    this.#closing ??= this.#hold.release()
    return this.#closing
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #connection(): Client {
    const hint = `Session.resume("${this.id}") brings it back.`
    if (this.#closing) throw new HutchError('sandbox_stopped', 'The session is closed.', hint)
    if (this.#hold.lost)
      throw new HutchError('daemon_unavailable', 'The daemon that held the session has stopped.', hint)
    return this.#client
  }

  async #decide(event: Extract<SessionEvent, { kind: 'approval' }>, signal: AbortSignal): Promise<void> {
    const json = await decide(event, this.#options, signal)
    // If the turn has ended meanwhile, there is nothing left to answer.
    await this.#client
      .withoutStarting()
      .json('POST', `/sessions/${this.id}/approvals/${event.approvalId}`, { json })
      .catch(() => {})
  }
}
