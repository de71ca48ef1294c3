import { onAbort } from '../../protocol/deadline.js'
import { abortError } from '../../protocol/errors.js'
import type { TurnRequest } from '../../protocol/turn-api.js'
import type { Hosting, Session } from '../../sessions/session.js'
import { engineOf } from '../engine.js'
import { FUNCTION_PREFIX, idOf, Outline, type Question } from '../outline.js'
import { promptOf, textOf } from '../prompt.js'
import { refusal } from '../refusals.js'
import type { InputEvent } from '../shapes/input.js'
import type { Parts } from './berth.js'
import type { Hosted, HostedTurn } from './records.js'

const AGAIN = '[Hutch was restarted in the middle of this message. Look at what has been done already, and finish it.]'

/** A model is given no more of a result than this. */
const MAX_RESULT_CHARACTERS = 80_000

/** Nobody's leaving ends a hosted turn. */
const STAYS = new AbortController().signal

export type Answer = Extract<InputEvent, { call_id: string } | { request_id: string }>

/** One try at a turn, and what that waits for its caller to answer. */
export class Shift {
  readonly #outline = new Outline()
  /** The log says so only later. */
  readonly #answered = new Set<string>()

  constructor(
    private readonly parts: Parts,
    private readonly session: Session,
    readonly turn: HostedTurn,
  ) {}

  get questions(): Question[] {
    return this.#outline.questions.filter((question) => !this.#answered.has(idOf(question)))
  }

  /** How it has ended, the session's log says. */
  async run(signal: AbortSignal): Promise<void> {
    const { session, turn } = this
    const { ledger } = this.parts
    if (signal.aborted) throw abortError(signal)
    const hosted = ledger.sessions.find(turn.hostedId)
    const span = { turn: session.transcript.lastTurn + 1, afterSeq: session.log.last?.seq ?? 0 }
    limitSpending(session, hosted)
    const events = session.turn(this.#requestFor(hosted), hosted, STAYS)
    using _ = onAbort(signal, (reason) => void session.cancel(reason))
    ledger.turns.update(turn.id, {
      ...{ state: 'running', spans: [...turn.spans, span] },
      startedAt: turn.startedAt ?? Date.now(),
    })
    ledger.ring(hosted.id)
    for await (const event of events) {
      for (const change of this.#outline.read(event)) {
        if (change.kind === 'added' && change.item.type === 'outcome' && !signal.aborted)
          this.#keepResult(change.item.requestId, undefined)
      }
      if (event.kind === 'approval' || event.kind === 'request') {
        const type = event.kind === 'request' ? 'function_call' : 'mcp_approval_request'
        ledger.announce(hosted, 'agent.session.action_required', { required_action: { type } })
      }
      ledger.ring(hosted.id)
    }
  }

  /**
   * Checks an answer and stores it, within a transaction. The turn gets it when the returned function is called, and
   * `taken` keeps one request from answering twice.
   */
  accept(answer: Answer, param: string, taken: Set<Question>): () => void {
    const [kind, id] = 'call_id' in answer ? ['request', answer.call_id] : ['approval', answer.request_id]
    const question = this.questions.find((one) => one.kind === kind && idOf(one) === id && !taken.has(one))
    if (!question || ('turn_id' in answer && answer.turn_id !== this.turn.id)) throw notWaiting(answer, param)
    taken.add(question)
    const give = (): unknown => this.#answered.add(id)
    if ('request_id' in answer)
      return () =>
        give() && this.session.answer(id, { approved: answer.response.decision === 'approve', scope: 'once' })

    const said = Array.isArray(answer.output) ? textOf({ content: answer.output }) : answer.output
    const output = answer.success ? (said ?? '') : [answer.error, said].filter(Boolean).join('\n') || 'It failed.'
    const call = question.kind === 'request' && `${question.tool} ${JSON.stringify(question.input)}`
    this.#keepResult(id, `[${call} has run, and ${answer.success ? 'gave' : 'failed with'}: ${output}]`)
    return () => give() && this.session.fulfil(id, { output, isError: !answer.success })
  }

  #keepResult(requestId: string, text: string | undefined): void {
    const { turns } = this.parts.ledger
    const { [requestId]: _, ...results } = turns.find(this.turn.id).results
    if (text) results[requestId] = text.slice(0, MAX_RESULT_CHARACTERS).toWellFormed()
    turns.update(this.turn.id, { results })
  }

  #requestFor({ agent, harness, isForResponses }: Hosted): TurnRequest & Hosting {
    const { home, ledger } = this.parts
    const { id, spans, results, terms = agent } = this.turn
    const { prompt, attachments } = promptOf(ledger.turns.payloadOf(id) ?? [])
    return {
      prompt: spans.length > 0 ? [AGAIN, ...Object.values(results), prompt].join('\n') : prompt,
      attachments,
      model: engineOf(terms.model, home.config(), harness).model,
      instructions: terms.instructions ?? undefined,
      variables: {},
      commandRules: { ...terms.commands, inherit: false },
      tools: agent.tools.map(({ name, description, parameters }) => ({
        ...{ name: FUNCTION_PREFIX + name, description },
        ...{ inputSchema: { type: 'object', ...parameters }, ask: false },
      })),
      // A response has no way to ask.
      approvalTimeoutMs: isForResponses ? 1 : home.config().agents.approvalTimeoutMs,
    }
  }
}

export function notWaiting(answer: Answer, param: string): Error {
  const [noun, field] = 'call_id' in answer ? ['function call', 'call_id'] : ['approval', 'request_id']
  const hint = "It may have had its answer, or its turn may be over. The session's required_actions has those that are."
  return refusal(`${param}.${field}`, `That ${noun} is not waiting.`, hint)
}

export function limitSpending({ outside }: Session, { limitCents }: Hosted): void {
  outside.account.limit({ costUsd: limitCents === null ? undefined : limitCents / 100 })
}
