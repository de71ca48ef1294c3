import type { ErrorData } from '../../protocol/errors.js'
import type { Usage } from '../../protocol/events.js'
import type { HarnessName } from '../../protocol/sandbox-names.js'
import type { Tenant } from '../../sandboxes/factory.js'
import type { Definition } from '../definitions.js'
import type { Environment } from '../environment.js'
import type { Metadata } from '../shapes/fields.js'
import type { SessionStatus } from '../shapes/sessions.js'

/** A session that the daemon runs for a caller, who need not be there. */
export interface Hosted extends Tenant {
  id: string
  agent: Definition
  harness: HarnessName
  environment: Environment
  metadata: Metadata
  /** It carries a chain of responses, and is not among the caller's sessions. */
  isForResponses: boolean
  /** It begins as a fork of another, as that was after one of its turns. */
  origin?: { hostedId: string; turnId: string }
  /** Null until its first turn has made one and set it up. */
  sessionId: string | null
  limitCents: number | null
  /** Why it takes no message. */
  halt: { status: 'failed' | 'budget_reached'; error: ErrorData } | null
  usage: Usage | null
  createdAt: number
  activeAt: number
  /** It is deleted this long after it was last active. */
  lifetimeMs: number | null
}

export interface Ending {
  state: 'completed' | 'failed' | 'cancelled'
  error: ErrorData | null
  usage: Usage | null
}

/** One try at a turn: the session's own number for it, and the event after which its events begin. */
export interface Span {
  turn: number
  afterSeq: number
}

/** A message that has been accepted, and what became of it. What was said and done is in the session's log. */
export interface HostedTurn extends Omit<Ending, 'state'> {
  id: string
  hostedId: string
  state: 'queued' | 'running' | Ending['state']
  /** In place of the agent's own. */
  terms?: Pick<Definition, 'model' | 'instructions' | 'commands'>
  /** It gets another when a daemon stops in one. */
  spans: Span[]
  isCancelled: boolean
  /** Results of the caller's functions that have been accepted and are not yet in the log, by request. */
  results: Record<string, string>
  /** Whether the session was idle when it came, and what the session was once it was over. */
  wakes: boolean
  leaves: SessionStatus | null
  createdAt: number
  startedAt: number | null
  endedAt: number | null
}
