import { EventEmitter, once } from 'node:events'
import { type ErrorCode, HutchError } from '../../protocol/errors.js'
import type { SessionEvent } from '../../protocol/events.js'
import type { EventLog } from '../../sessions/event-log.js'
import type { Session } from '../../sessions/session.js'
import { interruptedError } from '../../sessions/turn.js'
import { Collection } from '../collection.js'
import { environmentIdOf } from '../environment.js'
import { sumOf } from '../outline.js'
import type { InlineFile } from '../shapes/environment.js'
import type { Message } from '../shapes/input.js'
import type { SessionStatus } from '../shapes/sessions.js'
import type { EventType } from '../shapes/webhooks.js'
import type { Surroundings } from '../surroundings.js'
import type { Deliveries } from '../webhooks/deliveries.js'
import type { Ending, Hosted, HostedTurn } from './records.js'

const MAX_OPEN_IN_SESSION = 100
const MAX_OPEN_IN_PROJECT = 1000

/** Every further turn would fail in the same way. */
const HALTS: Partial<Record<ErrorCode, 'failed' | 'budget_reached'>> = {
  build_failed: 'failed',
  budget_exceeded: 'budget_reached',
}

/** Hosted sessions and their turns, as they are stored. A change is stored together with the webhooks that tell of it. */
export class Ledger {
  readonly sessions: Collection<Hosted, InlineFile[]>
  readonly turns: Collection<HostedTurn, Message[]>
  readonly #changes = new EventEmitter().setMaxListeners(0)

  constructor(
    private readonly home: Surroundings,
    private readonly deliveries: Deliveries,
  ) {
    this.sessions = new Collection(home.db, { table: 'hosted_sessions', prefix: 'sess', noun: 'session' })
    this.turns = new Collection(home.db, { table: 'hosted_turns', prefix: 'turn', noun: 'turn' })
  }

  /** The turn that is running, or else the next to run. */
  openTurnOf(hostedId: string): HostedTurn | undefined {
    return this.turns.where('ended_at IS NULL AND hosted_id = ? ORDER BY id LIMIT 1', hostedId)[0]
  }

  latestTurnOf(hostedId: string): HostedTurn | undefined {
    return this.turns.where('hosted_id = ? ORDER BY id DESC LIMIT 1', hostedId)[0]
  }

  statusOf({ id, halt }: Hosted): SessionStatus {
    return this.openTurnOf(id) ? 'in_progress' : (halt?.status ?? 'idle')
  }

  sessionOf({ sessionId, project }: Hosted): Session | undefined {
    return sessionId ? this.home.sessions.find(sessionId, project) : undefined
  }

  /** Within a transaction. */
  queue(hostedId: string, messages: Message[], terms?: HostedTurn['terms']): HostedTurn {
    const hosted = this.sessions.update(hostedId, { activeAt: Date.now(), halt: null })
    const wakes = this.#requireRoom(hosted) === 0
    const turn = this.turns.add(
      {
        ...{ hostedId, terms, wakes, state: 'queued', spans: [], isCancelled: false, results: {} },
        ...{ error: null, usage: null, leaves: null, createdAt: Date.now(), startedAt: null, endedAt: null },
      },
      messages,
    )
    if (wakes) this.announce(hosted, 'agent.session.in_progress')
    this.ring(hostedId)
    return turn
  }

  close({ id, hostedId }: HostedTurn, ending: Ending): void {
    const { error, usage } = ending
    const status = error && HALTS[error.code]
    this.home.db.transaction(() => {
      const before = this.sessions.find(hostedId).usage
      const hosted = this.sessions.update(hostedId, {
        activeAt: Date.now(),
        usage: usage ? sumOf(before, usage) : before,
        halt: status ? { status, error } : null,
      })
      this.turns.update(id, { ...ending, results: {}, endedAt: Date.now() })
      const { leaves } = this.turns.update(id, { leaves: this.statusOf(hosted) })
      if (leaves !== 'in_progress')
        this.announce(hosted, leaves === 'failed' ? 'agent.session.failed' : 'agent.session.idle')
    })
    this.ring(hostedId)
  }

  /** How its last try has ended, by the log. One that has had none counts as cut off. */
  endingOf(turn: HostedTurn): Ending {
    const ending: Ending = { state: 'failed', error: interruptedError().toJSON(), usage: null }
    for (const event of this.logged(turn)) {
      if (event.kind === 'error') ending.error = { code: event.code, message: event.message, hint: event.hint }
      if (event.kind !== 'done') continue
      Object.assign(ending, { state: event.reason, usage: sumOf(ending.usage, event.usage) })
      if (event.reason !== 'failed') ending.error = null
    }
    return ending
  }

  /** A turn's events so far. */
  logged(turn: HostedTurn): Iterable<SessionEvent> {
    return eventsOf(turn, this.#logOf(turn), 0)
  }

  /** A turn's events from the first, as they come, until it is over or gone. */
  async *follow(turnId: string, signal: AbortSignal): AsyncGenerator<SessionEvent> {
    let log: EventLog | undefined
    for (let [seq, turn] = [0, this.turns.get(turnId)]; turn; turn = this.turns.get(turnId)) {
      const before = seq
      log ??= this.#logOf(turn)
      for (const event of eventsOf(turn, log, seq)) {
        yield event
        seq = event.seq
      }
      if (seq > before) continue
      if (turn.endedAt !== null) return
      await this.changed(turn.hostedId, signal)
    }
  }

  async changed(hostedId: string, signal: AbortSignal): Promise<void> {
    await once(this.#changes, hostedId, { signal })
  }

  /** Wakes those who follow a session. They run after the transaction that this is called in. */
  ring(hostedId: string): void {
    this.#changes.emit(hostedId)
  }

  announce({ id, project, environment: { type }, isForResponses }: Hosted, event: EventType, more?: object): void {
    const environment = { environment_type: type, ...(type !== 'none' && { environment_id: environmentIdOf(id) }) }
    if (!isForResponses) this.deliveries.add(project, event, { id, ...(more ?? environment) })
  }

  #logOf({ hostedId, spans }: HostedTurn): EventLog | undefined {
    return spans.length > 0 ? this.sessionOf(this.sessions.find(hostedId))?.log : undefined
  }

  /** Returns how many of its turns are open. */
  #requireRoom({ id, project }: Hosted): number {
    const open = this.turns.count('ended_at IS NULL AND hosted_id = ?', id)
    const ofProject = 'ended_at IS NULL AND (SELECT project FROM hosted_sessions WHERE id = hosted_id) = ?'
    const full = (count: number, where: string): HutchError =>
      new HutchError('rate_limited', `${count} messages wait in this ${where} already.`, 'Let them have their turns.')
    if (open >= MAX_OPEN_IN_SESSION) throw full(open, 'session')
    if (this.turns.count(ofProject, project) >= MAX_OPEN_IN_PROJECT) throw full(MAX_OPEN_IN_PROJECT, 'project')
    return open
  }
}

function* eventsOf({ spans }: HostedTurn, log: EventLog | undefined, seq: number): Generator<SessionEvent> {
  for (const { turn, afterSeq } of spans) {
    for (const event of log?.since(Math.max(seq, afterSeq)) ?? []) {
      if (event.turn !== turn) break
      yield event
    }
  }
}
