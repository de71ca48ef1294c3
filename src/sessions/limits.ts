// What ends a turn that would not end by itself.
import { deadline, timeoutError } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { TurnTerms } from '../protocol/turn-api.js'
import type { Config } from '../store/config.js'
import type { Turn } from './turn.js'

const hintFor = (key: string): string => `Send another message to go on, or raise session.${key} in config.yaml.`

export interface Limits extends Disposable {
  signal: AbortSignal
  step(): void
}

export function limitsOf(turn: Turn, terms: TurnTerms, { session }: Config, parent: AbortSignal): Limits {
  const {
    maxSteps = session.maxSteps,
    timeoutMs = session.turnTimeoutMs,
    idleTimeoutMs = session.idleTimeoutMs,
  } = terms
  const total = deadline(timeoutMs, timeoutError('The turn', timeoutMs, hintFor('turnTimeoutMs')), parent)
  const stuck = new AbortController()
  const look = (): void => {
    const [call] = turn.openCalls
    // A command that was given longer than that is not stuck before its time.
    const patienceMs = Math.max(idleTimeoutMs, Math.min(Number(call?.input.timeout_seconds) || 0, 3600) * 1010)
    if (turn.idleMs < patienceMs) return
    const cause = call ? `the tool ${inline(call.name)}` : 'the model or the harness'
    const message = `The turn was idle for ${idleTimeoutMs / 1000} s, waiting for ${cause}.`
    stuck.abort(new HutchError('timeout', message, hintFor('idleTimeoutMs')))
  }
  const timer = setInterval(look, Math.min(idleTimeoutMs / 4, 5000))
  let steps = 0
  return {
    signal: AbortSignal.any([total.signal, stuck.signal]),
    step() {
      if (++steps > maxSteps)
        throw new HutchError('limit_exceeded', `The turn reached its limit of ${maxSteps} steps.`, hintFor('maxSteps'))
    },
    [Symbol.dispose]() {
      clearInterval(timer)
      total[Symbol.dispose]()
    },
  }
}

/** Someone who is at a harness's own screen ends it when they like. */
export const noLimits = (signal: AbortSignal): Limits => ({ signal, step() {}, [Symbol.dispose]() {} })
