import type { Account } from '../../broker/budget.js'
import type { UserMessage } from '../../broker/conversation.js'
import type { Toolbox } from '../../broker/mcp/toolbox.js'
import type { Fetch } from '../../broker/outbound/outbound.js'
import type { Api, Target } from '../../broker/profiles.js'
import type { TerminalSize } from '../../protocol/command-schemas.js'
import type { ToolDefinition } from '../../protocol/schemas.js'
import type { HarnessInfo } from '../../protocol/turn-api.js'
import type { Sandbox } from '../../sandboxes/sandbox.js'
import type { CommandPolicy } from '../command-policy.js'
import type { HostApprovals } from '../host-approvals.js'
import type { Inbox } from '../queue.js'
import type { Steward } from '../steward.js'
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
  hosts: HostApprovals
  asksOwner: boolean
}

export interface HarnessContext extends Means {
  sessionId: string
  sandbox: Sandbox
  turn: Turn
  commands: CommandPolicy
  inbox: Inbox
  steward: Steward | undefined
  /** What is added to the end of the system prompt. */
  briefing(): string | undefined
  /** Counts a request for a reply, and throws past the turn's limit. */
  step(): void
  signal: AbortSignal
}

/** The host's side of an agent loop, in one session. Each turn resolves if it is complete, and throws if it is less. */
export interface Agent {
  /** The message is in the transcript already. */
  prompt(context: HarnessContext, message: UserMessage): Promise<void>
  compact(context: HarnessContext): Promise<void>
  /** Opens its own screen in a terminal, until that is left. Only one with the capability `attach` has this. */
  show?(context: HarnessContext, size: TerminalSize): Promise<void>
  /** Its sandbox is about to stop. */
  close(): Promise<void>
}

export interface Harness {
  apis: readonly Api[]
  capabilities: HarnessInfo['capabilities']
  open(sandbox: Sandbox): Agent
}
