import type { Database } from '../store/database.js'
import { branchWorkspace } from './workspace.js'

/** Gives a new session the baseline of another, and the given messages with their turns' events. */
export function branchRows(
  db: Database,
  from: string,
  to: { id: string; sandboxId: string },
  messageIds: string,
): void {
  db.run(
    `INSERT INTO sessions (id, sandbox_id, dir, model, harness, created_at, parent_id, family_id)
      SELECT ?, ?, dir, model, harness, ?, id, family_id FROM sessions WHERE id = ?`,
    ...[to.id, to.sandboxId, new Date().toISOString(), from],
  )
  db.run(
    'INSERT INTO messages (session_id, turn, json) SELECT ?, turn, json FROM messages WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id',
    ...[to.id, messageIds],
  )
  db.run(
    `INSERT INTO events SELECT ?, seq, json_set(json, '$.sessionId', ?) FROM events
      WHERE session_id = ? AND json ->> 'turn' IN (SELECT turn FROM messages WHERE session_id = ?)`,
    ...[to.id, to.id, from, to.id],
  )
  db.run(
    `INSERT INTO artifacts SELECT ?, id, turn, name, media_type, bytes, removed FROM artifacts
      WHERE session_id = ? AND turn IN (SELECT turn FROM messages WHERE session_id = ?)`,
    ...[to.id, from, to.id],
  )
  branchWorkspace(db, from, to.id)
}
