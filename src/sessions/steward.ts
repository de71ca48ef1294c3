import type { Account } from '../broker/budget.js'
import type { PackTool } from '../broker/mcp/toolbox.js'
import type { Turn } from './turn.js'

/** Looks after a turn on the host, where no client need be: it is what a ghost adds to its sessions. */
export interface Steward {
  /** Who the agent is. It goes with every request, in place of what a harness would say of a project. */
  briefing(): string
  tools: PackTool[]
  /** The only servers, or `server__tool`s, that are offered. */
  mcp: string[]
  account: Account
  /** An approval is denied after this long. */
  approvalTimeoutMs: number
  before(turn: Turn, signal: AbortSignal): Promise<void>
  /** These two never throw. It may be told twice of one compaction. */
  beforeCompaction(turn: Turn, signal: AbortSignal): Promise<void>
  /** However the turn has gone, in place of a checkpoint. */
  after(turn: Turn): Promise<void>
}
