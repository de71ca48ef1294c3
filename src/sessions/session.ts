import type { Broker } from '../broker/broker.js'
import { Account } from '../broker/budget.js'
import { parseModel } from '../broker/profiles.js'
import type { SessionInfo } from '../protocol/api.js'
import { deadline, onAbort, timeoutError } from '../protocol/deadline.js'
import type { Diff } from '../protocol/diff-api.js'
import { cancelled, HutchError } from '../protocol/errors.js'
import type { SessionEvent } from '../protocol/events.js'
import type { Packet } from '../protocol/packets.js'
import type { SourcePart } from '../protocol/schemas.js'
import type { Answer, TurnRequest } from '../protocol/turn-api.js'
import type { Tenant } from '../sandboxes/factory.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import type { Sandboxes } from '../sandboxes/sandboxes.js'
import type { Config } from '../store/config.js'
import type { Database } from '../store/database.js'
import { type Checkpoint, Checkpoints } from './checkpoints.js'
import { EventLog } from './event-log.js'
import { builtin } from './harnesses/builtin.js'
import type { Harness, Means } from './harnesses/harness.js'
import { Outside } from './outside.js'
import { setUp } from './set-up.js'
import { Transcript } from './transcript.js'
import { interruptedError, Turn } from './turn.js'
import { Workspace } from './workspace.js'

const HARNESSES = { builtin } satisfies Record<string, Harness>

export type SessionRecord = SessionInfo & { harness: keyof typeof HARNESSES }

interface Running {
  turn: Turn
  stop: AbortController
  finished: Promise<void>
}

/** A conversation with a harness in a sandbox, as the daemon holds it. */
export class Session {
  readonly log: EventLog
  readonly workspace: Workspace
  readonly checkpoints: Checkpoints
  readonly outside: Outside
  readonly #transcript: Transcript
  #running: Running | undefined
  #isBetweenTurns = false

  constructor(
    readonly info: SessionRecord,
    readonly sandbox: Sandbox,
    private readonly db: Database,
    private readonly broker: Broker,
    private readonly sandboxes: Sandboxes,
  ) {
    this.log = new EventLog(db, info.id)
    this.#transcript = new Transcript(db, info.id)
    this.workspace = new Workspace(db, info.id, sandbox)
    this.checkpoints = new Checkpoints(db, sandboxes, info.id, sandbox, this.#transcript)
    this.outside = new Outside(broker, sandbox, new Account(db, info.id, broker.config, sandbox.audit))

    const { lastTurn } = this.#transcript
    const { last } = this.log
    const wasCutOff = lastTurn > 0 && !(last?.kind === 'done' && last.turn === lastTurn)
    if (wasCutOff) new Turn(lastTurn, this.log, this.#transcript, sandbox.audit).close(interruptedError())
  }

  /** Whether the source copy is whole, and has been set up. A session that never gets there is removed. */
  get ready(): boolean {
    return this.sandbox.record.hasSource && !this.sandbox.record.pending
  }

  async load(files: AsyncIterable<Packet<SourcePart>>, signal: AbortSignal): Promise<void> {
    await this.workspace.load(files, signal)
    await setUp(this.sandbox, this.sandboxes.shelf, signal)
  }

  /** Starts a turn and gives its events. `signal` is the client's: when that goes, the turn is cancelled. */
  turn(request: TurnRequest, tenant: Tenant, signal: AbortSignal): AsyncIterable<SessionEvent> {
    this.#requireIdle()
    const config = this.broker.config()
    if (request.model) this.#setModel(request.model, config)

    const seq = this.log.last?.seq ?? 0
    const turn = new Turn(this.#transcript.lastTurn + 1, this.log, this.#transcript, this.sandbox.audit)
    const stop = new AbortController()
    // A reader of its own, so that a log that can no longer be written ends the stream and does not hang it.
    const reading = new AbortController()
    const link = onAbort(signal, () => {
      stop.abort(cancelled())
      reading.abort()
    })
    const finished = this.#run(turn, request, tenant, stop.signal)
      .then(async (error) => {
        turn.settleCalls(error)
        await this.#checkpoint(turn, turn.number)
        this.#running = undefined
        turn.close(error)
      })
      .catch((error) => reading.abort(HutchError.from(error)))
      .finally(() => link[Symbol.dispose]())
    this.#running = { turn, stop, finished }
    return this.log.follow(seq, reading.signal)
  }

  /** Ends the turn, if there is one, and resolves when it is over. */
  async cancel(reason: HutchError = cancelled()): Promise<void> {
    this.#running?.stop.abort(reason)
    await this.#running?.finished
  }

  answer(approvalId: string, answer: Answer): void {
    if (this.#running?.turn.answer(approvalId, answer)) return
    throw new HutchError('not_found', `No approval ${approvalId} is waiting.`, 'Its turn may have ended.')
  }

  diff(signal: AbortSignal): Promise<Diff> {
    this.#requireReady()
    return this.workspace.diff(signal)
  }

  rewind(turn: number): Promise<void> {
    return this.betweenTurns(() => this.checkpoints.rewind(turn))
  }

  /** The files and the conversation after `turn`, or as they stand. */
  stateAt(turn: number | undefined): Pick<Checkpoint, 'disk' | 'messages'> {
    return turn === undefined ? { disk: this.sandbox, messages: this.#transcript.ids() } : this.checkpoints.get(turn)
  }

  /** Runs `work` with no turn and no diff under way. */
  betweenTurns<T>(work: () => Promise<T>): Promise<T> {
    this.#requireIdle()
    this.#isBetweenTurns = true
    return this.workspace.alone(work).finally(() => {
      this.#isBetweenTurns = false
    })
  }

  /** A turn is worth more than its checkpoint, so a failure here is only told. */
  async #checkpoint(turn: Turn, number: number): Promise<void> {
    await this.checkpoints.take(number).catch((error) => {
      turn.emit({ kind: 'notice', text: `No checkpoint was taken. ${HutchError.from(error).message}` })
    })
  }

  /** Resolves with what went wrong, if anything did. */
  async #run(turn: Turn, request: TurnRequest, tenant: Tenant, signal: AbortSignal): Promise<HutchError | undefined> {
    const { sandbox, broker, info } = this
    const config = broker.config()
    const { maxSteps = config.session.maxSteps, timeoutMs = config.session.turnTimeoutMs } = request
    const hint = 'Send another message to go on, or raise session.turnTimeoutMs in config.yaml.'
    // Before the first turn of a session, or of a fork.
    if (!this.checkpoints.hasCurrent) await this.#checkpoint(turn, this.#transcript.currentTurn)
    turn.recordPrompt(request.prompt)
    using limit = deadline(timeoutMs, timeoutError('The turn', timeoutMs, hint), signal)
    try {
      const context = { sessionId: info.id, sandbox, turn, maxSteps, signal: limit.signal }
      const run = (means: Means): Promise<void> => HARNESSES[info.harness]({ ...context, ...means })
      await this.outside.during(turn, { ...request, model: info.model ?? undefined }, { tenant, ...limit }, run)
      return undefined
    } catch (error) {
      // A tool may have been stopped halfway. Once this returns, its processes are killed and its files are on disk.
      await sandbox.sync()
      return HutchError.from(error)
    }
  }

  #setModel(model: string, config: Config): void {
    parseModel(model, config)
    this.db.run('UPDATE sessions SET model = ? WHERE id = ?', model, this.info.id)
    this.info.model = model
  }

  #requireIdle(): void {
    this.#requireReady()
    if (this.#running) throw new HutchError('busy', 'The session is in a turn already.', 'Wait for it, or cancel it.')
    if (this.#isBetweenTurns) throw new HutchError('busy', 'The session is being rewound or forked.', 'Wait for that.')
  }

  #requireReady(): void {
    if (!this.ready)
      throw new HutchError('busy', 'The source is still being copied in, or set up.', 'Wait for that to finish.')
  }
}
