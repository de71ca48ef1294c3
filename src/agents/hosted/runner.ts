import type { Occupant } from '../../ghosts/room.js'
import { onAbort, until } from '../../protocol/deadline.js'
import { cancelled, HutchError } from '../../protocol/errors.js'
import { OneAtATime } from '../../protocol/one-at-a-time.js'
import { Berth, type Parts } from './berth.js'
import type { Ending, Hosted, HostedTurn } from './records.js'
import { Shift } from './shift.js'

/** A message that kills every daemon that takes it must not do so for ever. */
const MAX_TRIES = 5

export interface RunnerParts extends Parts {
  runnerOf(hosted: Hosted): Runner
  /** Has the idle sessions of a project give up what its quota counts. */
  makeWayIn(project: string): Promise<void>
}

const isCutOff = ({ error }: Ending): boolean => error?.code === 'daemon_unavailable'

/** Gives the messages of one hosted session their turns, in order and one at a time. */
export class Runner implements Occupant {
  /** The turn that has begun, while there is one. */
  shift: Shift | undefined
  readonly project: string
  readonly #id: string
  readonly #keepsMemory: boolean
  readonly #berth: Berth
  readonly #steps = new OneAtATime()
  /** Aborts when it is to take no further turn. */
  readonly #life = new AbortController()
  #current: { id: string; stop: AbortController } | undefined
  #usedAt = 0

  constructor(
    private readonly parts: RunnerParts,
    { id, project, isForResponses }: Hosted,
  ) {
    this.#id = id
    this.project = project
    // Most responses are never followed up, and saved memory is large.
    this.#keepsMemory = !isForResponses
    this.#berth = new Berth(parts, this)
  }

  get isBusy(): boolean {
    return this.#steps.isBusy
  }

  get hasTurn(): boolean {
    return this.parts.ledger.openTurnOf(this.#id) !== undefined
  }

  /** Whether it holds nothing, and can be forgotten. */
  get isAtRest(): boolean {
    return !this.isBusy && !this.#berth.isAwake && !this.#life.signal.aborted
  }

  get idleMs(): number {
    return performance.now() - this.#usedAt
  }

  /** Follows what has been stored: ends a turn that was cancelled, and takes those that wait. */
  work(): void {
    const { home, ledger } = this.parts
    if (this.#current && ledger.turns.get(this.#current.id)?.isCancelled) this.#current.stop.abort(cancelled())
    const next = (): HostedTurn | undefined => (this.#life.signal.aborted ? undefined : ledger.openTurnOf(this.#id))
    const drain = async (): Promise<void> => {
      for (let turn = next(); turn; turn = next()) await this.#take(turn)
    }
    this.#steps.run(drain).catch(home.onError)
  }

  async giveWay(): Promise<boolean> {
    if (this.isBusy || !this.#berth.isAwake) return false
    await this.rest()
    return true
  }

  rest(): Promise<void> {
    const release = (): Promise<void> => this.#berth.release({ keepsMemory: this.#keepsMemory })
    return this.#steps.run(release).catch(this.parts.home.onError)
  }

  /** With `interruptedError`, a turn that is under way is left for the next daemon. */
  end(reason: HutchError): Promise<void> {
    this.#life.abort(reason)
    return this.#steps.run(() => this.#berth.release())
  }

  /** Gives `child` a session with the files and the conversation that this one had after a turn. */
  forkFor(child: Hosted, turnId: string): Promise<void> {
    const { home, ledger } = this.parts
    return this.#steps.run(async () => {
      const [parent, span] = [ledger.sessionOf(ledger.sessions.find(this.#id)), ledger.turns.find(turnId).spans.at(-1)]
      if (!parent || !span)
        throw new HutchError('conflict', 'The previous response ended before it began.', 'Go on from an earlier one.')
      const [fork] = await home.sessions.fork(parent, { count: 1, turn: span.turn })
      if (fork && ledger.sessions.get(child.id)?.sessionId === null)
        ledger.sessions.update(child.id, { sessionId: fork.id })
      else if (fork) await home.sessions.remove(home.sessions.find(fork.id, this.project))
    })
  }

  async #take(stored: HostedTurn): Promise<void> {
    const { ledger } = this.parts
    const turn = this.#withoutFalseStart(stored)
    const stop = new AbortController()
    using _ = onAbort(this.#life.signal, (reason) => stop.abort(reason))
    let ending = ledger.endingOf(turn)
    if (isCutOff(ending) && !turn.isCancelled && turn.spans.length < MAX_TRIES) {
      this.#current = { id: turn.id, stop }
      ending = await this.#play(turn, stop.signal).then(
        () => ledger.endingOf(ledger.turns.find(turn.id)),
        (thrown) => ({ ...ending, error: HutchError.from(stop.signal.reason ?? thrown).toJSON() }),
      )
      this.#current = this.shift = undefined
    }
    this.#usedAt = performance.now()
    const isCancelled =
      ending.error?.code === 'cancelled' || (isCutOff(ending) && ledger.turns.find(turn.id).isCancelled)
    if (isCancelled) ledger.close(turn, { ...ending, state: 'cancelled', error: null })
    else if (!isCutOff(ending) || !this.#life.signal.aborted) ledger.close(turn, ending)
  }

  async #play(turn: HostedTurn, signal: AbortSignal): Promise<void> {
    const { ledger, runnerOf, makeWayIn } = this.parts
    const hosted = (): Hosted => ledger.sessions.find(this.#id)
    const { origin, sessionId, halt } = hosted()
    if (halt?.status === 'failed') throw HutchError.fromJSON(halt.error)
    if (origin && !sessionId)
      await until(runnerOf(ledger.sessions.find(origin.hostedId)).forkFor(hosted(), origin.turnId), signal)
    if (!this.#berth.isAwake) await until(makeWayIn(this.project), signal)
    this.shift = new Shift(this.parts, await this.#berth.wake(hosted(), signal), turn)
    await this.shift.run(signal)
  }

  /** A daemon may have died after a try was noted and before the session had its message. Its number is then used again. */
  #withoutFalseStart(turn: HostedTurn): HostedTurn {
    const { ledger } = this.parts
    const lastTurn = (): number => ledger.sessionOf(ledger.sessions.find(this.#id))?.transcript.lastTurn ?? 0
    const spans = turn.spans.filter((span) => span.turn <= lastTurn())
    return spans.length === turn.spans.length ? turn : ledger.turns.update(turn.id, { spans })
  }
}
