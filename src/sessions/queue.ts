import { HutchError } from '../protocol/errors.js'
import type { QueuedMessage } from '../protocol/turn-api.js'
import type { Database } from '../store/database.js'
import { newId } from '../store/ids.js'
import type { Turn } from './turn.js'

const MAX_MESSAGES = 100

/** The messages that a session's model has yet to get. */
export class Queue {
  constructor(
    private readonly db: Database,
    private readonly sessionId: string,
  ) {}

  list(): QueuedMessage[] {
    return this.db.all('SELECT id, text FROM queue WHERE session_id = ? ORDER BY seq', this.sessionId)
  }

  add(text: string): QueuedMessage {
    if (this.list().length >= MAX_MESSAGES)
      throw new HutchError(
        'limit_exceeded',
        `${MAX_MESSAGES} messages are queued already.`,
        'Let them have their turns.',
      )
    const id = newId()
    this.db.run('INSERT INTO queue (session_id, id, text) VALUES (?, ?, ?)', this.sessionId, id, text)
    return { id, text }
  }

  remove(id: string): void {
    this.db.run('DELETE FROM queue WHERE session_id = ? AND id = ?', this.sessionId, id)
  }

  require(id: string): void {
    if (!this.list().some((message) => message.id === id))
      throw new HutchError('not_found', 'That message is not in the queue.', 'It may have had its turn.')
  }
}

/** Those of them that are to steer one turn. Each stays queued until the model has it, so none is lost if that ends first. */
export class Inbox {
  /** Set by a harness that must be told of each at once. */
  onPush: (() => void) | undefined
  readonly #ids = new Set<string>()

  constructor(
    private readonly queue: Queue,
    private readonly turn: Turn,
  ) {}

  push({ id }: QueuedMessage): void {
    this.#ids.add(id)
    this.onPush?.()
  }

  /** Those that have come since the last call, and have not been taken back. */
  drain(): QueuedMessage[] {
    return this.#ids.size === 0 ? [] : this.queue.list().filter(({ id }) => this.#ids.delete(id))
  }

  delivered({ id, text }: QueuedMessage): void {
    this.turn.record({ role: 'user', text })
    this.queue.remove(id)
    this.turn.emit({ kind: 'message', text })
  }
}
