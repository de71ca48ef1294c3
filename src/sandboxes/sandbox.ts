import { randomBytes } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import { open } from 'node:fs/promises'
import { join } from 'node:path'
import { type Backend, type Machine, SOURCE_FILE, type SourceWriter } from '../backends/backend.js'
import { stoppedError } from '../protocol/channel.js'
import { deadline, timeoutError, until } from '../protocol/deadline.js'
import { abortError, HutchError } from '../protocol/errors.js'
import type { OnProgress } from '../protocol/events.js'
import { type GuestOperations, guestOperations, type HostOperations, hostOperations } from '../protocol/operations.js'
import { type CallOptions, type Handlers, Peer, type Request, type Result } from '../protocol/peer.js'
import type { Capability, Metrics, SandboxInfo } from '../protocol/sandbox-api.js'
import type { Job } from '../templates/image-cache.js'
import { requireCapability } from './capabilities.js'
import type { SandboxRecord, StoredRecord } from './records.js'

export type { SourceWriter }

const START_MS = 60_000
const SYNC_MS = 60_000
const CALL_MS = 10 * 60_000

export interface SandboxSpec {
  stored: StoredRecord
  folder: string
  backend: Backend
  /** Powers the machine on. */
  launch(job: Job): Promise<Machine>
}

type Guest = Peer<GuestOperations, HostOperations>

/** From one power-on to the power-off after it. */
interface Run {
  guest: Promise<Guest>
  /** Gives up a start that is under way. */
  starting: AbortController
}

/**
 * A sandbox as the daemon holds it. It starts again from its disk if it has died: at any time in its lifetime, or, if it
 * is a session's, while someone holds it.
 */
export class Sandbox {
  readonly #spec: SandboxSpec
  readonly #holders = new Set<{ onProgress: OnProgress }>()
  readonly #life = new AbortController()
  #run: Run | undefined
  #writingSource = false
  /** Resolves when the latest machine has gone, however that came about. */
  #lastRunOver: Promise<void> = Promise.resolve()
  #services: Partial<Handlers<HostOperations>> = {}

  constructor(spec: SandboxSpec) {
    this.#spec = spec
    setMaxListeners(0, this.#life.signal)
  }

  get record(): Readonly<SandboxRecord> {
    return this.#spec.stored.value
  }

  get id(): string {
    return this.record.id
  }

  /** Aborts when it is never to run again in this daemon. */
  get ended(): AbortSignal {
    return this.#life.signal
  }

  get state(): SandboxInfo['state'] {
    return this.#run ? 'running' : 'stopped'
  }

  get info(): SandboxInfo {
    const { id, template, backend, isolation, project, cpus, memoryMiB, diskMiB, metadata, createdAt, expiresAt } =
      this.record
    return {
      ...{ id, state: this.state, template, backend, isolation, project, metadata },
      ...{ capabilities: this.#spec.backend.capabilities(), cpus, memoryMiB, diskMiB },
      createdAt: new Date(createdAt).toISOString(),
      expiresAt: expiresAt === null ? null : new Date(expiresAt).toISOString(),
    }
  }

  require(capability: Capability): void {
    requireCapability(this.record.backend, this.#spec.backend, capability)
  }

  async metrics(signal: AbortSignal): Promise<Metrics> {
    const metrics = await this.call('machine.metrics', null, { signal })
    return { ...metrics, diskUsedMiB: metrics.diskUsedMiB ?? Math.round((await this.diskBytes()) / 2 ** 20) }
  }

  /** What it takes on the host's disk, beyond its template. */
  diskBytes(): Promise<number> {
    return this.#spec.backend.diskBytes(this.#spec.folder)
  }

  /** Has `write` give the source, once in the sandbox's life, and mounts it. The guest may start meanwhile. */
  async attachSource(
    write: (writer: SourceWriter, mtime: number) => Promise<void>,
    signal: AbortSignal,
  ): Promise<void> {
    if (this.#writingSource || this.record.hasSource) {
      throw new HutchError('conflict', 'The sandbox has been given its source already.', 'Open a new session.')
    }
    this.#writingSource = true
    // In the past, so that any edit gives a file a new time.
    const mtime = Math.floor(Date.now() / 1000) - 10
    const file = await open(join(this.#spec.folder, SOURCE_FILE), 'r+')
    await write(this.#spec.backend.sourceWriter(file.fd, mtime), mtime).finally(() => file.close())
    await this.call('workspace.mount', null, { signal })
    this.#spec.stored.update({ hasSource: true })
  }

  /** Reports the progress of its starts until disposed. When the last hold on a session's sandbox goes, it stops. */
  hold(onProgress: OnProgress): AsyncDisposable {
    const holder = { onProgress }
    this.#holders.add(holder)
    return {
      [Symbol.asyncDispose]: async () => {
        this.#holders.delete(holder)
        if (!this.#mayRun) await this.#stop(stoppedError(), { sync: true })
      },
    }
  }

  async start(signal?: AbortSignal): Promise<void> {
    await this.#guest(signal)
  }

  /** Stops it for as long as this daemon lives. All that waits on it fails with `reason`. */
  end(reason: HutchError, options: { sync: boolean }): Promise<void> {
    this.#life.abort(reason)
    return this.#stop(reason, options)
  }

  /** Calls the guest, starting it if need be. A guest may stall on purpose, so a call has a deadline unless that is 0. */
  async call<Name extends keyof GuestOperations>(
    name: Name,
    request: Request<GuestOperations[Name]>,
    { timeoutMs = CALL_MS, ...options }: CallOptions<GuestOperations[Name]> & { timeoutMs?: number } = {},
  ): Promise<Result<GuestOperations[Name]>> {
    const guest = await this.#guest(options.signal)
    using limit = deadline(timeoutMs, timeoutError(`The sandbox's ${name}`, timeoutMs), options.signal)
    return await guest.call(name, request, { ...options, signal: limit.signal })
  }

  /** Answers the guest's calls with `services` until disposed. At any other time they are refused. */
  serve(services: Handlers<HostOperations>): Disposable {
    this.#services = services
    return {
      [Symbol.dispose]: () => {
        this.#services = {}
      },
    }
  }

  /** Has a running guest write out its disk. Since calls are handled in order, it has then seen every cancel too. */
  async sync(): Promise<void> {
    if (this.#run) await syncQuietly(this.#run)
  }

  get #mayRun(): boolean {
    return this.record.expiresAt !== null || this.#holders.size > 0
  }

  #guest(signal: AbortSignal | undefined): Promise<Guest> {
    if (this.ended.aborted) throw abortError(this.ended)
    if (!this.#mayRun) {
      throw new HutchError('sandbox_stopped', 'The sandbox is not held by an open session.', 'Resume its session.')
    }
    this.#run ??= this.#powerOn()
    return until(this.#run.guest, signal)
  }

  #powerOn(): Run {
    const starting = new AbortController()
    const onProgress: OnProgress = (progress) => {
      for (const holder of this.#holders) holder.onProgress(progress)
    }
    const launched = this.#lastRunOver.then(() => this.#spec.launch({ signal: starting.signal, onProgress }))
    const guest = launched.then((machine) => this.#greet(machine, starting.signal))
    this.#lastRunOver = (async () => {
      await guest.then(({ channel }) => channel.closed).catch(() => {})
      if (this.#run?.guest === guest) this.#run = undefined
      await launched.then((machine) => machine.stop()).catch(() => {})
    })()
    return { guest, starting }
  }

  async #greet(machine: Machine, signal: AbortSignal): Promise<Guest> {
    this.#spec.stored.update({ epoch: this.record.epoch + 1 })
    const { id, epoch, sudo, cwd, envs } = this.record
    const guest: Guest = new Peer(machine.transport, {
      role: { side: 'host', epoch },
      calls: guestOperations,
      serves: hostOperations,
      handlers: () => this.#services,
    })
    using limit = deadline(START_MS, timeoutError('Starting the sandbox', START_MS), signal)
    await until(guest.channel.ready, limit.signal)
    const request = { nowMs: Date.now(), hostname: id, sudo, cwd, envs }
    await guest.call('machine.start', request, { signal: limit.signal, input: [{ head: null, body: randomBytes(64) }] })
    if (this.record.hasSource) await guest.call('workspace.mount', null, limit)
    return guest
  }

  async #stop(reason: HutchError, { sync }: { sync: boolean }): Promise<void> {
    const [run, over] = [this.#run, this.#lastRunOver]
    this.#run = undefined
    if (run) {
      run.starting.abort(reason)
      if (sync) await syncQuietly(run)
      await run.guest.then(({ channel }) => channel.close(reason)).catch(() => {})
    }
    await over
  }
}

/** A guest that has died or stalls cannot be synced. Its journal keeps the disk usable all the same. */
async function syncQuietly({ guest }: Run): Promise<void> {
  using limit = deadline(SYNC_MS, timeoutError('Writing out the disk', SYNC_MS))
  await until(guest, limit.signal)
    .then((peer) => peer.call('machine.sync', null, limit))
    .catch(() => {})
}
