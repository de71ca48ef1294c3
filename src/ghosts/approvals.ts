import type { SessionEvent } from '../protocol/events.js'
import type { PendingApproval, Verdict } from '../protocol/ghosts/ghost-api.js'
import type { Session } from '../sessions/session.js'
import { findByPrefix } from '../store/ids.js'
import type { Identity } from './identity.js'

type Outcome = Extract<SessionEvent, { kind: 'verdict' }>['outcome']

interface Waiting {
  approval: PendingApproval
  ghost: Identity
  session: Session
}

/** What the turns of all ghosts are waiting to be allowed. Any channel may answer, and the first to do so decides. */
export class Approvals {
  readonly #waiting = new Map<string, Waiting>()

  /** Oldest first. */
  of(isVisible: (ghost: Identity) => boolean): PendingApproval[] {
    return [...this.#waiting.values()].flatMap(({ ghost, approval }) => (isVisible(ghost) ? approval : []))
  }

  answer(reference: string, verdict: Verdict, isVisible: (ghost: Identity) => boolean): void {
    const matching = (prefix: string): Waiting[] =>
      [...this.#waiting.values()].filter(({ ghost, approval }) => isVisible(ghost) && approval.id.startsWith(prefix))
    const hint = 'It may have been answered elsewhere, or have met its deadline.'
    const { session, approval } = findByPrefix(reference, matching, 'waiting approval', hint)
    session.answer(approval.id, verdict)
  }

  open(waiting: Waiting): void {
    const { approval, ghost } = waiting
    this.#waiting.set(approval.id, waiting)
    ghost.publish({ type: 'approval', ghost: ghost.name, approval })
  }

  /** It may be one that an earlier daemon has opened. */
  close(id: string, ghost: Identity, outcome: Outcome): void {
    this.#waiting.delete(id)
    ghost.publish({ type: 'approval.closed', ghost: ghost.name, id, outcome })
  }
}
