// What each chat should show, beside what it does show. A post that is put again with the same content changes nothing.
import { createHash } from 'node:crypto'
import type { Database } from 'better-sqlite3'
import type { Artifact } from '../../protocol/events.js'
import type { Part } from '../text/parts.js'

export interface Button {
  text: string
  callback_data: string
}

export type FileContent =
  | { kind: 'artifact'; ghost: string; messageId: string; artifact: Artifact }
  | { kind: 'document'; name: string; text: string }

/** Each part is one message, and the buttons go under the last. */
export type Content = { kind: 'text'; parts: Part[]; buttons?: Button[] } | FileContent

/** Where a reply to the post goes, or a press of its buttons. */
export interface About {
  ghost?: string
  mailId?: string
  approvalId?: string
}

/** One message in the chat. It has no id if Telegram refused it for good. */
export interface Shown {
  id: number | null
  digest: string
}

export interface Post {
  seq: number
  content: Content
  shown: Shown[]
  about: About
}

export const digestOf = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('base64')

export class Posts {
  constructor(private readonly database: Database) {}

  put(chat: number, key: string, content: Content, about: About): void {
    this.database
      .prepare(
        `INSERT INTO posts (chat, key, content, digest, about, time) VALUES (?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET content = excluded.content, digest = excluded.digest WHERE digest != excluded.digest`,
      )
      .run(chat, key, JSON.stringify(content), digestOf(content), JSON.stringify(about), Date.now())
  }

  has(chat: number, key: string): boolean {
    return this.database.prepare('SELECT 1 FROM posts WHERE chat = ? AND key = ?').get(chat, key) !== undefined
  }

  /** The oldest that the chat does not yet show as it should. */
  next(chat: number): Post | undefined {
    const row = this.database
      .prepare<[number], { seq: number; content: string; shown: string; about: string }>(
        'SELECT seq, content, shown, about FROM posts WHERE chat = ? AND content IS NOT NULL ORDER BY seq LIMIT 1',
      )
      .get(chat)
    return (
      row && { ...row, content: JSON.parse(row.content), shown: JSON.parse(row.shown), about: JSON.parse(row.about) }
    )
  }

  setShown(seq: number, shown: Shown[]): void {
    this.database.prepare('UPDATE posts SET shown = ? WHERE seq = ?').run(JSON.stringify(shown), seq)
  }

  /** Its row stays, without the text, so that it is not delivered twice. */
  setDelivered(seq: number): void {
    this.database.prepare('UPDATE posts SET content = NULL WHERE seq = ?').run(seq)
  }

  /** What a message that the bot has sent is about. */
  about(chat: number, messageId: number): About {
    const about = this.database
      .prepare<number[], string>("SELECT about FROM posts, json_each(shown) WHERE chat = ? AND value ->> 'id' = ?")
      .pluck()
      .get(chat, messageId)
    return about ? JSON.parse(about) : {}
  }

  countUndelivered(): number {
    return Number(this.database.prepare('SELECT count(*) FROM posts WHERE content IS NOT NULL').pluck().get())
  }

  dropChat(chat: number): void {
    this.database.prepare('DELETE FROM posts WHERE chat = ?').run(chat)
  }

  dropDelivered(before: number): void {
    this.database.prepare('DELETE FROM posts WHERE content IS NULL AND time < ?').run(before)
  }

  /** The ids of one bot's messages mean nothing to another. */
  forgetMessages(): void {
    this.database.exec("UPDATE posts SET shown = '[]'")
  }
}
