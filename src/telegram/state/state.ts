import type { Database } from 'better-sqlite3'
import type { PendingApproval } from '../../protocol/ghosts/ghost-api.js'
import { openDatabase } from './database.js'
import { Posts } from './posts.js'
import { Records, Single } from './records.js'

const DAY_MS = 86_400_000

/** How long a delivery is remembered. Nothing older is caught up on, since it might have been delivered. */
export const MEMORY_MS = 30 * DAY_MS

/** The id is also that of the user's private chat with the bot. */
export interface PairedUser {
  id: number
  name: string
  username: string | null
  pairedAt: string
  /** The chat's active ghost. */
  ghost: string | null
}

export interface PairingCode {
  hash: string
  expiresAt: string
  /** The sender of each wrong guess. */
  guessers: number[]
}

/** How far an update has got, in case Telegram hands it out again. */
export interface UpdateRecord {
  id: number
  time: number
  /** Whom it is for. The chat's active ghost may be another by then. */
  ghost?: string
  /** `begun` is for work that must not be done twice. */
  stage?: 'begun' | 'done'
}

/** A message that the daemon has accepted, and whose reply is still to be posted. */
export interface Awaited {
  id: string
  ghost: string
  chat: number
  /** An urgent mail, which may join the turn of another message. */
  isMail?: boolean
}

export interface Polling {
  state: 'connecting' | 'connected' | 'conflict' | 'unreachable'
  problem: string | null
  retryAt: string | null
}

export class BotState implements Disposable {
  readonly users: Records<PairedUser>
  readonly updates: Records<UpdateRecord>
  readonly awaited: Records<Awaited>
  /** Those that have buttons in a chat. */
  readonly approvals: Records<PendingApproval>
  /** The time until which Telegram wants no request: by chat, and for `polling`. */
  readonly waits: Records<number>
  readonly code: Single<PairingCode>
  readonly apiRoot: Single<string>
  readonly identity: Single<{ id: number; username: string }>
  /** The last news that has been dealt with. */
  readonly eventId: Single<string>
  readonly polling: Single<Polling>
  readonly hearsDaemon: Single<boolean>
  readonly posts: Posts
  readonly #database: Database

  constructor(readonly home: string) {
    const database = openDatabase(home)
    this.#database = database
    this.users = new Records(database, 'user')
    this.updates = new Records(database, 'update')
    this.awaited = new Records(database, 'awaited')
    this.approvals = new Records(database, 'approval')
    this.waits = new Records(database, 'wait')
    this.code = new Single(database, 'code')
    this.apiRoot = new Single(database, 'apiRoot')
    this.identity = new Single(database, 'identity')
    this.eventId = new Single(database, 'eventId')
    this.polling = new Single(database, 'polling')
    this.hearsDaemon = new Single(database, 'hearsDaemon')
    this.posts = new Posts(database)
  }

  atomically<Result>(change: () => Result): Result {
    return this.#database.transaction(change).immediate()
  }

  setActiveGhost(chat: number, ghost: string | null): void {
    this.atomically(() => {
      const user = this.users.get(chat)
      if (user) this.users.set(chat, { ...user, ghost })
    })
  }

  /** Users stay paired when the token becomes another bot's, but all that is numbered begins anew. */
  becomeBot(id: number, username: string): void {
    this.atomically(() => {
      if ((this.identity.get()?.id ?? id) !== id) {
        this.updates.clear()
        this.posts.forgetMessages()
      }
      this.identity.set({ id, username })
    })
  }

  prune(now: number): void {
    this.atomically(() => {
      this.posts.dropDelivered(now - MEMORY_MS)
      // Telegram keeps an update for a day.
      for (const { id, time } of this.updates.all()) if (time < now - 2 * DAY_MS) this.updates.delete(id)
    })
  }

  [Symbol.dispose](): void {
    this.#database.close()
  }
}
