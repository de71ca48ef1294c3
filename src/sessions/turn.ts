import { argumentsOf, callsIn, type Part, type ToolCall } from '../broker/conversation.js'
import { type Deferred, deferred, until } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import type { EventBody, Usage } from '../protocol/events.js'
import { plain } from '../protocol/plain-text.js'
import { newId } from '../store/ids.js'
import type { EventLog } from './event-log.js'
import type { Transcript } from './transcript.js'

/** The record of one turn: keeps its events and its part of the conversation in step, and holds its approvals. */
export class Turn {
  readonly #approvals = new Map<string, Deferred<boolean>>()
  readonly #usage: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 }

  constructor(
    readonly number: number,
    private readonly log: EventLog,
    readonly transcript: Transcript,
  ) {}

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

  /** The model gets the output as it was. The log gets it without control sequences. */
  recordResult({ callId, name }: ToolCall, output: string, isError: boolean): void {
    this.transcript.append(this.number, { role: 'tool', callId, name, output, isError })
    this.emit({ kind: 'result', callId, name, output: plain(output), isError })
  }

  addUsage(usage: Usage): void {
    for (const key of Object.keys(usage) as (keyof Usage)[]) this.#usage[key] += usage[key]
  }

  /** Waits for the owner's verdict on `command`. */
  async ask(callId: string, command: string, signal: AbortSignal): Promise<boolean> {
    const approvalId = newId()
    const verdict = deferred<boolean>()
    this.#approvals.set(approvalId, verdict)
    this.emit({ kind: 'approval', approvalId, callId, command })
    return until(verdict.promise, signal).finally(() => this.#approvals.delete(approvalId))
  }

  /** Returns whether that approval was still waiting. */
  answer(approvalId: string, approved: boolean): boolean {
    this.#approvals.get(approvalId)?.resolve(approved)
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
    this.emit({ kind: 'done', reason, usage: this.#usage })
  }
}

export const interruptedError = (): HutchError =>
  new HutchError('daemon_unavailable', 'The daemon stopped during this turn.', 'Resume the session and go on.')
