import { argumentsOf, callsIn, type Part, type ToolCall } from '../broker/conversation.js'
import { type Deferred, deferred, until } from '../protocol/deadline.js'
import { abortError, HutchError } from '../protocol/errors.js'
import type { EventBody, Usage } from '../protocol/events.js'
import { plain } from '../protocol/plain-text.js'
import type { Answer } from '../protocol/turn-api.js'
import type { Auditor } from '../store/audit.js'
import { newId } from '../store/ids.js'
import type { EventLog } from './event-log.js'
import type { Transcript } from './transcript.js'

const MAX_NOTES = 10

type Question = Omit<Extract<EventBody, { kind: 'approval' }>, 'kind' | 'approvalId'>

/** The record of one turn: keeps its events and its part of the conversation in step, and holds its approvals. */
export class Turn {
  readonly #approvals = new Map<string, Deferred<Answer>>()
  readonly #usage: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 }
  readonly #notes = new Set<string>()
  #costUsd: number | null = 0

  constructor(
    readonly number: number,
    private readonly log: EventLog,
    readonly transcript: Transcript,
    private readonly audit: Auditor,
  ) {}

  /** Calls run in order, so it is the first that has no result. */
  get runningCallId(): string {
    return this.transcript.openCalls()[0]?.callId ?? ''
  }

  emit(event: EventBody): void {
    this.log.append(this.number, event)
  }

  recordPrompt(text: string): void {
    this.transcript.append(this.number, { role: 'user', text })
  }

  recordReply(model: string, parts: Part[]): void {
    this.transcript.append(this.number, { role: 'assistant', model, parts })
    for (const call of callsIn(parts)) {
      this.emit({ kind: 'tool', callId: call.callId, name: call.name, input: argumentsOf(call) })
    }
  }

  /** Goes to the model with the next result. Few programs pass on why a connection was refused. */
  noteForModel(text: string): void {
    if (this.#notes.size < MAX_NOTES) this.#notes.add(`[${text}]`)
  }

  /** The model gets the output as it was. The log gets it without control sequences. */
  recordResult({ callId, name }: ToolCall, output: string, isError: boolean): void {
    this.transcript.append(this.number, {
      role: 'tool',
      callId,
      name,
      output: [output, ...this.#notes].join('\n'),
      isError,
    })
    this.#notes.clear()
    this.emit({ kind: 'result', callId, name, output: plain(output), isError })
  }

  addUsage(usage: Usage, costUsd: number | null): void {
    for (const key of Object.keys(usage) as (keyof Usage)[]) this.#usage[key] += usage[key]
    this.#costUsd = this.#costUsd === null || costUsd === null ? null : this.#costUsd + costUsd
  }

  /** Waits for the owner's verdict. */
  async ask(question: Question, signal: AbortSignal): Promise<Answer> {
    if (signal.aborted) throw abortError(signal)
    const approvalId = newId()
    const verdict = deferred<Answer>()
    this.#approvals.set(approvalId, verdict)
    this.emit({ kind: 'approval', approvalId, ...question })
    const entry = {
      kind: 'approval',
      target: question.command,
      detail: { subject: question.subject ?? 'command' },
    } as const
    try {
      const answer = await until(verdict.promise, signal)
      this.audit({
        ...entry,
        verdict: answer.approved ? 'allowed' : 'denied',
        rule: answer.scope === 'session' ? 'owner, for the session' : 'owner',
      })
      return answer
    } catch (error) {
      this.audit({ ...entry, verdict: 'denied', rule: 'no answer' })
      throw error
    } finally {
      this.#approvals.delete(approvalId)
    }
  }

  /** Returns whether that approval was still waiting. */
  answer(approvalId: string, answer: Answer): boolean {
    this.#approvals.get(approvalId)?.resolve(answer)
    return this.#approvals.delete(approvalId)
  }

  /** Providers refuse a conversation in which a call has no result, so each open one gets one here. */
  settleCalls(error?: HutchError): void {
    for (const call of this.transcript.openCalls()) {
      const why = error?.code === 'cancelled' ? 'The owner cancelled the turn' : 'The turn was interrupted'
      this.recordResult(call, `${why} before this call had a result. It may have run in part, or not at all.`, true)
    }
  }

  close(error?: HutchError): void {
    this.settleCalls(error)
    if (error && error.code !== 'cancelled') this.emit({ kind: 'error', ...error.toJSON() })
    const reason = error ? (error.code === 'cancelled' ? 'cancelled' : 'failed') : 'completed'
    this.emit({ kind: 'done', reason, usage: this.#usage, costUsd: this.#costUsd })
  }
}

export const interruptedError = (): HutchError =>
  new HutchError('daemon_unavailable', 'The daemon stopped during this turn.', 'Resume the session and go on.')
