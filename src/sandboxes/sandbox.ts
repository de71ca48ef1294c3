import { randomBytes } from 'node:crypto'
import type { Machine } from '../backends/backend.js'
import { stoppedError } from '../protocol/channel.js'
import { deadline, timeoutError, until } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import type { OnProgress } from '../protocol/events.js'
import { type GuestOperations, guestOperations, type HostOperations, hostOperations } from '../protocol/operations.js'
import { type CallOptions, type Handlers, Peer, type Request, type Result } from '../protocol/peer.js'
import type { Job } from '../templates/image-cache.js'

const START_MS = 60_000
const SYNC_MS = 60_000
const CALL_MS = 10 * 60_000

export interface SandboxSpec {
  id: string
  sudo: boolean
  /** The read-only disk that holds the files of its workspace. */
  source: { path: string; isWritten(): boolean; markWritten(): void }
  /** Powers the machine on. Each time has an epoch of its own. */
  launch(job: Job): Promise<{ machine: Machine; epoch: number }>
}

type Guest = Peer<GuestOperations, HostOperations>

/** From one power-on to the power-off after it. */
interface Run {
  guest: Promise<Guest>
  /** Gives up a start that is under way. */
  starting: AbortController
  /** Resolves when the machine has gone, however that came about. */
  over: Promise<void>
}

/** A sandbox as the daemon holds it. It runs while someone holds it, and starts again from its disk if it has died. */
export class Sandbox {
  readonly #spec: SandboxSpec
  readonly #holders = new Set<{ onProgress: OnProgress }>()
  #run: Run | undefined
  #writingSource = false
  #lastRunOver: Promise<void> = Promise.resolve()
  #services: Partial<Handlers<HostOperations>> = {}

  constructor(spec: SandboxSpec) {
    this.#spec = spec
  }

  get id(): string {
    return this.#spec.id
  }

  get sudo(): boolean {
    return this.#spec.sudo
  }

  get hasSource(): boolean {
    return this.#spec.source.isWritten()
  }

  /** Has `write` fill the source disk, once in the sandbox's life, and mounts it. The guest may start meanwhile. */
  async attachSource(write: (path: string) => Promise<void>, signal: AbortSignal): Promise<void> {
    if (this.#writingSource || this.hasSource) {
      throw new HutchError('conflict', 'The sandbox has been given its source already.', 'Open a new session.')
    }
    this.#writingSource = true
    await write(this.#spec.source.path)
    await this.call('workspace.mount', null, { signal })
    this.#spec.source.markWritten()
  }

  /** Lets the sandbox run until the hold is disposed. The last one to go stops it. */
  hold(onProgress: OnProgress): AsyncDisposable {
    const holder = { onProgress }
    this.#holders.add(holder)
    return {
      [Symbol.asyncDispose]: async () => {
        this.#holders.delete(holder)
        if (this.#holders.size === 0) await this.#stop()
      },
    }
  }

  async start(signal?: AbortSignal): Promise<void> {
    await this.#guest(signal)
  }

  /** Calls the guest, starting it if need be. A guest may stall on purpose, so every call has a deadline. */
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

  #guest(signal: AbortSignal | undefined): Promise<Guest> {
    if (this.#holders.size === 0) {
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
    const guest = launched.then(({ machine, epoch }) => this.#greet(machine, epoch, starting.signal))
    const over = (async () => {
      await guest.then(({ channel }) => channel.closed).catch(() => {})
      if (this.#run?.guest === guest) this.#run = undefined
      await launched.then(({ machine }) => machine.stop()).catch(() => {})
    })()
    this.#lastRunOver = over
    return { guest, starting, over }
  }

  async #greet(machine: Machine, epoch: number, signal: AbortSignal): Promise<Guest> {
    const guest: Guest = new Peer(machine.transport, {
      role: { side: 'host', epoch },
      calls: guestOperations,
      serves: hostOperations,
      handlers: () => this.#services,
    })
    using limit = deadline(START_MS, timeoutError('Starting the sandbox', START_MS), signal)
    await until(guest.channel.ready, limit.signal)
    const request = { nowMs: Date.now(), hostname: this.id, sudo: this.sudo }
    await guest.call('machine.start', request, { signal: limit.signal, input: [{ head: null, body: randomBytes(64) }] })
    if (this.hasSource) await guest.call('workspace.mount', null, limit)
    return guest
  }

  async #stop(): Promise<void> {
    const run = this.#run
    this.#run = undefined
    if (run) {
      run.starting.abort(stoppedError())
      await syncQuietly(run)
      await run.guest.then(({ channel }) => channel.close(stoppedError())).catch(() => {})
    }
    await (run?.over ?? this.#lastRunOver)
  }
}

/** A guest that has died or stalls cannot be synced. Its journal keeps the disk usable all the same. */
async function syncQuietly({ guest }: Run): Promise<void> {
  using limit = deadline(SYNC_MS, timeoutError('Writing out the disk', SYNC_MS))
  await until(guest, limit.signal)
    .then((peer) => peer.call('machine.sync', null, limit))
    .catch(() => {})
}
