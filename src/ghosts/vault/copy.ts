import { OneAtATime } from '../../protocol/one-at-a-time.js'
import { inline } from '../../protocol/plain-text.js'
import type { LeftOut } from '../../protocol/schemas.js'
import type { Session } from '../../sessions/session.js'
import type { Conversations, SessionNotes } from '../conversations.js'
import { describeConflict } from './combine.js'
import { furnish, give, take } from './exchange.js'
import type { Vault } from './vault.js'

const TAKE_MS = 300_000
const MAX_NOTICES = 10

/** A running session's copy of the vault, and when each side needs what the other has. */
export class Copy {
  /** What the ghost has written and the vault does not take. */
  leftOut: LeftOut[] = []
  readonly #steps = new OneAtATime()

  constructor(
    private readonly vault: Vault,
    private readonly session: Session,
    private readonly conversations: Conversations,
    private readonly author: string,
  ) {}

  async furnish(signal: AbortSignal): Promise<void> {
    const given = await this.vault.settled(({ commit }) => commit)
    await furnish(this.vault, given, this.session.workspace, signal)
    this.#note({ given })
  }

  /** Commits the ghost's changes. Returns what the owner should hear of that. No cancel cuts it short. */
  take(cause: string): Promise<string[]> {
    return this.#steps.run(() => this.#take(cause))
  }

  /** Brings in what the vault has gained. If that is nothing, the guest is not asked. */
  give(signal: AbortSignal, { isTaken = false } = {}): Promise<string[]> {
    return this.#steps.run(async () => {
      const head = (): Promise<string> => this.vault.settled(({ commit }) => commit)
      if ((await head()) === this.conversations.notes(this.session.info.id).given) return []
      // With the ghost's own changes taken first, the two cannot conflict in the guest.
      const notices = isTaken ? [] : await this.#take('between turns')
      const given = await head()
      await give(this.vault, given, this.session.workspace, { except: this.leftOut, signal })
      if (this.leftOut.length === 0) this.#note({ given })
      return notices
    })
  }

  async #take(cause: string): Promise<string[]> {
    const terms = { cause, author: this.author, signal: AbortSignal.timeout(TAKE_MS) }
    const { hasChanges, conflicts, leftOut } = await take(this.vault, this.session.workspace, terms)
    if (hasChanges) this.#note({ given: null })
    const known = new Set(this.leftOut.map(({ path }) => path))
    this.leftOut = leftOut
    const notices = [
      ...conflicts.map(describeConflict),
      ...leftOut.flatMap(({ path, reason }) =>
        known.has(path) ? [] : `${path} is not saved in the vault: ${reason}.`,
      ),
    ].map(inline)
    const more = notices.length - MAX_NOTICES
    return more > 0 ? [...notices.slice(0, MAX_NOTICES), `And ${more} more such files.`] : notices
  }

  #note(change: SessionNotes): void {
    this.conversations.note(this.session.info.id, change)
  }
}
