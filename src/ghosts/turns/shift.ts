import { modelName } from '../../broker/model.js'
import { onAbort, until } from '../../protocol/deadline.js'
import { abortError } from '../../protocol/errors.js'
import type { SessionEvent } from '../../protocol/events.js'
import type { Variables } from '../../protocol/network-api.js'
import type { TurnTerms } from '../../protocol/turn-api.js'
import type { Session } from '../../sessions/session.js'
import type { Job } from '../../templates/image-cache.js'
import type { MessageRecord } from '../messages.js'
import type { Parts } from './parts.js'
import { GhostSteward } from './steward.js'

const AGAIN = '[Hutch was restarted in the middle of this message. Look at what has been done already, and finish it.]'

/** Nobody's leaving ends a ghost's turn. */
const STAYS = new AbortController().signal

/** One message, from waking the ghost to the end of its turn. */
export class Shift {
  /** Those that are to steer it, by their ids in the session's queue. */
  readonly #steering = new Map<string, string>()
  #playing: { session: Session; steward: GhostSteward } | undefined

  constructor(
    private readonly parts: Parts,
    readonly message: MessageRecord,
  ) {}

  /** It throws only if the turn has not begun. How one has ended, the session's log says. */
  async run(variables: Variables, job: Job): Promise<void> {
    const { ghost, body, mind, messages } = this.parts
    const { message } = this
    const { signal } = job
    // Neither a missing key nor a spent budget is worth a machine.
    const target = await until(mind.target(variables), signal)
    mind.account.requireRoomFor(target)
    const { session, copy } = await body.wake(variables, job)
    if (signal.aborted) throw abortError(signal)

    const { commands } = ghost.terms
    const commandRules = { allow: commands.allow ?? ['*'], deny: commands.deny ?? [], inherit: false }
    const terms: TurnTerms = { model: modelName(target), variables, askHosts: true, commandRules }
    const steward = new GhostSteward(this.parts, { message, variables, session, copy })
    const prompt = message.tries > 0 ? `${AGAIN}\n${message.text}` : message.text
    const place = {
      sessionId: session.info.id,
      turn: session.transcript.lastTurn + 1,
      afterSeq: session.log.last?.seq ?? 0,
    }
    // What steered an earlier turn and was not taken is still among the ghost's own messages.
    for (const { id } of session.queue.list()) session.queue.remove(id)
    const events =
      message.source === 'compaction'
        ? session.compact(terms, ghost.record.tenant, STAYS, steward)
        : session.turn(
            { ...terms, prompt, attachments: messages.attachmentsOf(message.id) },
            ghost.record.tenant,
            STAYS,
            steward,
          )
    ghost.update({ model: modelName(target) })
    this.#begin(message, place)
    this.#playing = { session, steward }
    using _ = onAbort(signal, (reason) => void session.cancel(reason))
    try {
      for await (const event of events) this.#follow(event, session)
    } finally {
      this.#playing = undefined
    }
  }

  /** Offers another message to the running turn. It stays queued until the model has it. */
  steer({ id, text, attachments }: MessageRecord): void {
    const session = this.#playing?.session
    if (session?.canBeSteered && attachments.length === 0)
      this.#steering.set(session.send({ text, mode: 'steer' }).id, id)
  }

  withdraw(messageId: string): void {
    for (const [queuedId, id] of this.#steering) {
      if (id !== messageId) continue
      this.#steering.delete(queuedId)
      this.#playing?.session.queue.remove(queuedId)
    }
  }

  #begin({ id, tries, mailId }: MessageRecord, place: Partial<MessageRecord>): void {
    const { home, ghost, messages } = this.parts
    messages.update(id, { ...place, state: 'running', tries: tries + 1 })
    if (mailId) home.post.markDelivered(ghost, mailId)
  }

  #follow(event: SessionEvent, session: Session): void {
    const { home, ghost } = this.parts
    if (event.kind === 'message') this.#noteSteered(session)
    if (event.kind === 'verdict') home.approvals.close(event.approvalId, ghost, event.outcome)
    if (event.kind !== 'approval') return
    const { approvalId: id, subject = 'command', command } = event
    const expiresAt = new Date(home.now() + (this.#playing?.steward.approvalTimeoutMs ?? 0)).toISOString()
    const approval = { id, ghost: ghost.name, messageId: this.message.id, subject, command, expiresAt } as const
    home.approvals.open({ approval, ghost, session })
  }

  #noteSteered(session: Session): void {
    const { messages } = this.parts
    const waiting = new Set(session.queue.list().map(({ id }) => id))
    const { sessionId, turn, afterSeq } = messages.get(this.message.id)
    for (const [queuedId, id] of this.#steering) {
      if (waiting.has(queuedId)) continue
      this.#steering.delete(queuedId)
      const message = messages.get(id)
      this.#playing?.steward.onRead(message)
      this.#begin(message, { sessionId, turn, afterSeq, steered: true })
    }
  }
}
