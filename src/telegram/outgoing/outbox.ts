// All that the bot says is stored first, and then delivered: in order within a chat, and to each chat at its own pace.
import type { GhostMessage } from '../../protocol/ghosts/ghost-api.js'
import { plain } from '../../protocol/plain-text.js'
import { Mailbox } from '../../sdk/ghost/mailbox.js'
import type { Context } from '../context.js'
import { backOffMs, isDaemonAway, pause } from '../patience.js'
import type { About, Content, Post } from '../state/posts.js'
import { TelegramError } from '../telegram.js'
import { MAX_PROSE_LENGTH, prose } from '../text/contents.js'
import { Courier, firstStale } from './courier.js'

/** A user who has blocked the bot is asked no more often than this, unless they write. */
const BLOCKED_MS = 3_600_000

export class Outbox {
  readonly #workers = new Map<number, Promise<void>>()
  readonly #backOffs = new Map<number, AbortController>()

  constructor(private readonly context: Context) {}

  /** Has the chat show `content`. A second post with the same key edits the first. */
  put(chat: number, key: string, content: Content, about: About = {}): void {
    const { state } = this.context
    state.atomically(() => state.users.get(chat) && state.posts.put(chat, key, content, about))
    this.#work(chat)
  }

  putProse(
    chat: number,
    key: string,
    { heading, text }: { heading?: string | undefined; text: string },
    about: About,
  ): void {
    this.put(chat, key, prose(text, heading), about)
    if (text.length > MAX_PROSE_LENGTH)
      this.put(chat, `${key}:whole`, { kind: 'document', name: 'reply.md', text: plain(text) }, about)
  }

  putArtifacts(chat: number, { id: messageId, ghost, artifacts }: GhostMessage): void {
    for (const artifact of artifacts)
      this.put(
        chat,
        `file:${messageId}:${artifact.artifactId}`,
        { kind: 'artifact', ghost, messageId, artifact },
        { ghost },
      )
  }

  /** Whether the chat shows all that it should. What is soon out of date is only worth sending then. */
  isIdle(chat: number): boolean {
    return !this.#workers.has(chat) && this.#waitMs(chat) <= 0
  }

  showTyping(chat: number): void {
    if (this.#waitMs(chat) > 0 || this.#backOffs.has(chat) || !this.context.state.users.get(chat)) return
    this.context.telegram.call((api) => api.sendChatAction(chat, 'typing')).catch((error) => this.#heed(chat, error))
  }

  /** Goes on with what the chat is owed, without waiting out a back-off. */
  resume(chat: number): void {
    this.#backOffs.get(chat)?.abort()
    if (this.context.state.posts.next(chat)) this.#work(chat)
  }

  /** After the signal: resolves when what was on its way has been noted as sent. */
  async settled(): Promise<void> {
    await Promise.all(this.#workers.values())
  }

  #work(chat: number): void {
    if (this.#workers.has(chat)) return
    // Not at once, since the caller's transaction may still be open.
    this.#workers.set(
      chat,
      Promise.resolve()
        .then(() => this.#drain(chat))
        .catch(this.context.fail),
    )
  }

  async #drain(chat: number): Promise<void> {
    const { state, signal } = this.context
    const courier = new Courier(this.context, chat)
    let failures = 0
    for (let post = state.posts.next(chat); post && !signal.aborted; post = state.posts.next(chat)) {
      const index = firstStale(post)
      if (index === undefined) this.#finish(post)
      else if (this.#waitMs(chat) > 0) await pause(this.#waitMs(chat), signal)
      else {
        try {
          state.posts.setShown(post.seq, await courier.deliver(post, index))
          failures = 0
        } catch (error) {
          if (!(error instanceof TelegramError) && !isDaemonAway(error)) throw error
          if (!this.#heed(chat, error)) await this.#backOff(chat, error as Error, ++failures)
        }
      }
    }
    this.#workers.delete(chat)
  }

  #finish({ seq, shown, about: { mailId } }: Post): void {
    this.context.state.posts.setDelivered(seq)
    // Or else the inbox of an owner who reads only here would fill up.
    if (mailId && shown.every(({ id }) => id)) new Mailbox(this.context.daemon).markRead(mailId).catch(() => {})
  }

  async #backOff(chat: number, error: Error, failures: number): Promise<void> {
    if (failures === 1) this.context.log(`A message to ${chat} is kept for later: ${error.message}`)
    const isBlocked = error instanceof TelegramError && error.status === 403
    const resumed = new AbortController()
    this.#backOffs.set(chat, resumed)
    await pause(isBlocked ? BLOCKED_MS : backOffMs(failures), AbortSignal.any([this.context.signal, resumed.signal]))
    this.#backOffs.delete(chat)
  }

  /** Stores the wait that a 429 asks for, so that a restart keeps to it too. */
  #heed(chat: number, error: unknown): boolean {
    if (!(error instanceof TelegramError) || error.retryAfterMs === undefined) return false
    this.context.state.waits.set(chat, Date.now() + Math.max(error.retryAfterMs, this.#waitMs(chat), 1000))
    this.context.log(`Telegram asks for ${error.retryAfterMs / 1000} s without messages to ${chat}.`)
    return true
  }

  #waitMs(chat: number): number {
    return (this.context.state.waits.get(chat) ?? 0) - Date.now()
  }
}
