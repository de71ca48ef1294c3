import type { Target } from '../../broker/profiles.js'
import type { Sandbox } from '../../sandboxes/sandbox.js'
import type { Turn } from '../turn.js'

export interface HarnessContext {
  sessionId: string
  sandbox: Sandbox
  turn: Turn
  target: Target
  maxSteps: number
  signal: AbortSignal
}

/** The host's side of an agent loop. It resolves when the turn is complete, and throws if it is anything less. */
export type Harness = (context: HarnessContext) => Promise<void>
