import type { Account } from '../../broker/budget.js'
import type { Toolbox } from '../../broker/mcp/toolbox.js'
import type { Fetch } from '../../broker/outbound/outbound.js'
import type { Target } from '../../broker/profiles.js'
import type { ToolDefinition } from '../../protocol/schemas.js'
import type { Sandbox } from '../../sandboxes/sandbox.js'
import type { Turn } from '../turn.js'

/** What a turn is given of the outside. */
export interface Means {
  target: Target
  /** Every request to the model goes through it. */
  account: Account
  fetch: Fetch
  toolbox: Toolbox
  /** Those of the toolbox that this turn offers. */
  tools: ToolDefinition[]
  asksOwner: boolean
}

export interface HarnessContext extends Means {
  sessionId: string
  sandbox: Sandbox
  turn: Turn
  maxSteps: number
  signal: AbortSignal
}

/** The host's side of an agent loop. It resolves when the turn is complete, and throws if it is anything less. */
export type Harness = (context: HarnessContext) => Promise<void>
