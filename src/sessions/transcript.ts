import { posix } from 'node:path'
import { callsIn, type Message, type ToolCall } from '../broker/conversation.js'
import type { TurnInfo } from '../protocol/turn-api.js'
import type { Database } from '../store/database.js'

/** Stands for all that came before it, apart from the last `kept` messages. */
export type Summary = { role: 'summary'; text: string; kept: number }

/** A harness's own file of the conversation, from its character `from` on. */
export type JournalPart = { role: 'journal'; path: string; from: number; text: string }

export type Entry = Message | Summary | JournalPart

/** A session's conversation with its model. Nothing is ever taken out of it. */
export class Transcript {
  constructor(
    private readonly db: Database,
    private readonly sessionId: string,
  ) {}

  /** The number of the latest turn, or 0. A rewind gives no number back. */
  get lastTurn(): number {
    const sql = 'SELECT turn FROM messages WHERE session_id = ? ORDER BY id DESC LIMIT 1'
    return this.db.get<{ turn: number }>(sql, this.sessionId)?.turn ?? 0
  }

  /** The last turn of the conversation as it stands. */
  get currentTurn(): number {
    const sql = 'SELECT max(turn) AS turn FROM messages WHERE session_id = ? AND active'
    return this.db.get<{ turn: number | null }>(sql, this.sessionId)?.turn ?? 0
  }

  /** Names the conversation as it stands, as a JSON array. */
  ids(): string {
    const sql = 'SELECT json_group_array(id ORDER BY id) AS ids FROM messages WHERE session_id = ? AND active'
    return this.db.get<{ ids: string }>(sql, this.sessionId)?.ids ?? '[]'
  }

  setIds(ids: string): void {
    this.db.run(
      'UPDATE messages SET active = id IN (SELECT value FROM json_each(?)) WHERE session_id = ?',
      ids,
      this.sessionId,
    )
  }

  promptOf(turn: number): string {
    const sql = `SELECT json ->> 'text' AS text FROM messages WHERE session_id = ? AND turn = ? ORDER BY id LIMIT 1`
    return this.db.get<{ text: string }>(sql, this.sessionId, turn)?.text ?? ''
  }

  append(turn: number, message: Entry): void {
    const sql = 'INSERT INTO messages (session_id, turn, json) VALUES (?, ?, ?)'
    this.db.run(sql, this.sessionId, turn, JSON.stringify(message))
  }

  /** The first message of each turn. */
  turns(): TurnInfo[] {
    const sql = `SELECT turn, min(id), json ->> 'text' AS prompt, json ->> 'files' AS files FROM messages
      WHERE session_id = ? AND active GROUP BY turn ORDER BY turn`
    return this.db
      .all<{ turn: number; prompt: string; files: string | null }>(sql, this.sessionId)
      .map(({ turn, prompt, files }) => ({
        ...{ turn, prompt },
        attachments: (JSON.parse(files ?? '[]') as string[]).map((path) => posix.basename(path)),
      }))
  }

  entries(): Entry[] {
    return this.db.documents('SELECT json FROM messages WHERE session_id = ? AND active ORDER BY id', this.sessionId)
  }

  /** The calls of the latest reply that have no result yet. */
  openCalls(): ToolCall[] {
    const sql = `SELECT json FROM messages WHERE session_id = ? AND active AND id >= (
      SELECT id FROM messages WHERE session_id = ? AND active AND json ->> 'role' != 'tool' ORDER BY id DESC LIMIT 1) ORDER BY id`
    const [reply, ...results] = this.db.documents<Message>(sql, this.sessionId, this.sessionId)
    const answered = new Set(results.map((result) => result.role === 'tool' && result.callId))
    return reply?.role === 'assistant' ? callsIn(reply.parts).filter(({ callId }) => !answered.has(callId)) : []
  }
}
