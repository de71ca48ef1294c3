import type { Account } from '../../broker/budget.js'
import type { PackTool } from '../../broker/mcp/toolbox.js'
import { HutchError } from '../../protocol/errors.js'
import type { Mail } from '../../protocol/ghosts/mail-api.js'
import type { Variables } from '../../protocol/network-api.js'
import type { Session } from '../../sessions/session.js'
import type { Steward } from '../../sessions/steward.js'
import type { Turn } from '../../sessions/turn.js'
import { LOCAL_PROJECT } from '../../store/projects.js'
import type { MessageRecord } from '../messages.js'
import { type Chain, mailTools } from '../tools/mail.js'
import { memoryReaders, memoryWriters } from '../tools/memory.js'
import { scheduleTools } from '../tools/schedule.js'
import { fetchTool, searchTool } from '../tools/web.js'
import type { Copy } from '../vault/copy.js'
import type { Parts } from './parts.js'

export interface Occasion {
  message: MessageRecord
  variables: Variables
  session: Session
  copy: Copy
}

/** What makes one turn of a session a ghost's. */
export class GhostSteward implements Steward, Chain {
  readonly tools: PackTool[]
  readonly mcp: string[]
  readonly approvalTimeoutMs: number
  hops: number
  #briefing = ''
  #turn: Turn | undefined

  constructor(
    private readonly parts: Parts,
    private readonly occasion: Occasion,
  ) {
    const { home, ghost, mind, search, schedules } = parts
    const { mcp, approvalTimeoutMs, timeZone, packs } = ghost.terms
    this.mcp = mcp
    this.approvalTimeoutMs = approvalTimeoutMs
    this.hops = occasion.message.hops
    this.tools = [
      ...memoryWriters(mind.writer(this.#tell)),
      ...memoryReaders(search, () => occasion.copy.take('during a turn').then(this.#tell)),
      ...scheduleTools(schedules, timeZone, () => this.hops),
      ...mailTools(home.post, ghost, this),
      ...(packs.includes('web') ? this.#webTools() : []),
    ]
  }

  get account(): Account {
    return this.parts.mind.account
  }

  /** It stays the same through a turn, so that the provider's cache holds. */
  briefing(): string {
    return this.#briefing
  }

  /** A turn that the owner has begun starts every chain afresh. */
  onRead({ hops }: Pick<Mail, 'hops'>): void {
    if (this.occasion.message.source !== 'owner') this.hops = Math.max(this.hops, hops)
  }

  async before(turn: Turn, signal: AbortSignal): Promise<void> {
    const { copy } = this.occasion
    this.#turn = turn
    this.#tell(await copy.give(signal).catch(failure("The vault's latest changes have not reached the sandbox.")))
    this.#briefing = this.parts.mind.briefing()
  }

  async beforeCompaction(turn: Turn, signal: AbortSignal): Promise<void> {
    const { mind } = this.parts
    this.#tell(await mind.saveWhatMatters(this.occasion.session, this.occasion.variables, signal, turn))
    this.#briefing = mind.briefing()
  }

  async after(): Promise<void> {
    const { copy, message, session } = this.occasion
    await session.sandbox.sync()
    const failed = failure("Its changes are not committed yet, and stay on the sandbox's disk until they can be.")
    this.#tell(await copy.take(`message ${message.id}`).catch(failed))
  }

  readonly #tell = (notices: string[]): void => {
    for (const text of notices) this.#turn?.emit({ kind: 'notice', text })
  }

  #webTools(): PackTool[] {
    const { home, ghost } = this.parts
    const { session, variables } = this.occasion
    const { egress } = session.sandbox
    // The service is the owner's, and so is its key.
    const search = ghost.project === LOCAL_PROJECT && home.config().web.search
    return [fetchTool(egress), ...(search ? [searchTool(egress, search, home.broker, variables)] : [])]
  }
}

const failure =
  (consequence: string) =>
  (thrown: unknown): string[] => {
    const { code, message, hint } = HutchError.from(thrown)
    return code === 'cancelled' ? [] : [`${consequence} ${message} ${hint}`]
  }
