// A hosted session's events. None is stored: each is made again from its turn, and numbered within that.
import { inline } from '../../protocol/plain-text.js'
import { bodyOf } from '../collection.js'
import { type Change, Outline } from '../outline.js'
import { refusal } from '../refusals.js'
import type { SessionObject, StreamEvent } from '../shapes/sessions.js'
import { wordEventsOf } from '../word-events.js'
import { itemIdOf, showInput, showItem } from './items.js'
import type { Ledger } from './ledger.js'
import type { Hosted, HostedTurn } from './records.js'
import type { Runners } from './runners.js'
import { View, waitingFor } from './view.js'

/** As the last event that a reader has had, it asks for all. */
export const FROM_THE_START = '0'

type Body = Omit<StreamEvent, 'event_id'>

/** The first turn to be read, or one before it, and how many of its events to pass over. */
interface Place {
  turnId: string
  skipped: number
}

export class EventStream {
  /** As it was last seen. */
  #view: View
  readonly #place: Place | undefined

  /** With no `lastId` it starts at the turn that is under way, or else at the next. */
  constructor(
    private readonly parts: { ledger: Ledger; runners: Runners },
    hosted: Hosted,
    lastId: string | undefined,
  ) {
    this.#view = new View(parts, hosted)
    this.#place = lastId === FROM_THE_START ? undefined : lastId ? this.#placeAfter(lastId) : this.#present()
  }

  /** It ends when the session has failed or gone. */
  async *read(signal: AbortSignal): AsyncGenerator<StreamEvent> {
    const { ledger } = this.parts
    const { id } = this.#view.hosted
    let { turnId, skipped } = this.#place ?? { turnId: '', skipped: 0 }
    let known = this.#view.session
    if (!this.#place) yield { event_id: `evt_${bodyOf(id)}`, ...this.#status('created', { status: 'idle' }) }
    while (this.#refresh()) {
      const [turn] = ledger.turns.where('hosted_id = ? AND id >= ? ORDER BY id LIMIT 1', id, turnId)
      if (!turn) {
        known = this.#view.session
        if (known.status === 'failed') return
        await ledger.changed(id, signal)
        continue
      }
      let count = 0
      for await (const body of this.#eventsOf(turn, signal))
        if (++count > skipped) yield { ...body, event_id: `evt_${bodyOf(turn.id)}_${count}` }
      turnId = beyond(turn.id)
      skipped = 0
    }
    const { activeAt, lifetimeMs } = this.#view.hosted
    if (activeAt + (lifetimeMs ?? Infinity) <= Date.now())
      yield { type: 'agent.session.expired', event_id: `evt_${bodyOf(id)}_0`, session: known }
  }

  async *#eventsOf(first: HostedTurn, signal: AbortSignal): AsyncGenerator<Body> {
    const { ledger } = this.parts
    const { id, hostedId } = first
    const of = (type: string, fields: Omit<Body, 'type'>): Body => ({
      ...{ type: `agent.session.turn.${type}`, session_id: hostedId, turn_id: id },
      ...fields,
    })
    const open = { error: null, usage: null, endedAt: null }
    const shown = (turn: HostedTurn) => this.#view.showTurn(turn)

    if (first.wakes) yield this.#status('in_progress', waitingFor([], id))
    yield of('created', { turn: shown({ ...first, ...open, state: 'queued', startedAt: null }) })
    for (const item of showInput(ledger.turns.payloadOf(id) ?? [], id))
      yield of('item.added', { item, output_index: null })

    let turn = ledger.turns.get(id)
    for (; turn?.state === 'queued'; turn = ledger.turns.get(id)) await ledger.changed(hostedId, signal)
    if (turn?.startedAt) yield of('in_progress', { turn: { ...shown({ ...turn, ...open }), status: 'in_progress' } })

    const outline = new Outline()
    for await (const event of ledger.follow(id, signal)) {
      for (const change of outline.read(event)) {
        if (change.kind !== 'waiting')
          for (const { type, ...fields } of itemEventsOf(change, id)) yield of(type, fields)
        else {
          const state = waitingFor(change.questions, id)
          yield this.#status(state.status, state)
        }
      }
    }

    turn = ledger.turns.get(id)
    if (!turn) return
    yield of(turn.state, { turn: shown(turn), usage: shown(turn).usage })
    if (turn.leaves && turn.leaves !== 'in_progress') yield this.#status(turn.leaves, { status: turn.leaves })
  }

  /** The session as it is now, but for its state, which is as it was then. */
  #status(name: string, state: Partial<SessionObject>): Body {
    const session = this.#refresh() ? this.#view.session : undefined
    return { type: `agent.session.${name}`, session: session && { ...session, required_actions: [], ...state } }
  }

  /** Returns whether the session is still there. */
  #refresh(): boolean {
    const hosted = this.parts.ledger.sessions.get(this.#view.hosted.id)
    if (hosted) this.#view = new View(this.parts, hosted)
    return hosted !== undefined
  }

  #present(): Place {
    const [{ ledger }, { id }] = [this.parts, this.#view.hosted]
    return { turnId: ledger.openTurnOf(id)?.id ?? beyond(ledger.latestTurnOf(id)?.id ?? ''), skipped: 0 }
  }

  #placeAfter(lastId: string): Place {
    const { id } = this.#view.hosted
    if (lastId === `evt_${bodyOf(id)}`) return { turnId: '', skipped: 0 }
    const [, body, count] = /^evt_([\da-f]+)_(\d+)$/.exec(lastId) ?? []
    const turn = this.parts.ledger.turns.get(`turn_${body}`)
    if (turn?.hostedId === id) return { turnId: turn.id, skipped: Number(count) }
    const hint = `Give the event_id of one, or ${FROM_THE_START} for all of them.`
    throw refusal('Last-Event-ID', `"${inline(lastId)}" is not an event of this session.`, hint)
  }
}

/** Sorts after an id, and before every later one. */
const beyond = (id: string): string => `${id}+`

function itemEventsOf(change: Exclude<Change, { kind: 'waiting' }>, turnId: string): Body[] {
  const { kind, item } = change
  const words = wordEventsOf(change).map((event) => ({
    ...{ ...event, item_id: itemIdOf(turnId, item.number) },
    ...(event.type === 'reasoning_summary_part.done' && { status: item.status === 'incomplete' ? item.status : null }),
  }))
  if (kind === 'delta') return words
  const whole = {
    type: `item.${kind}`,
    item: showItem(item, turnId),
    output_index: item.type === 'outcome' ? null : item.index,
  }
  return kind === 'added' ? [whole, ...words] : [...words, whole]
}
