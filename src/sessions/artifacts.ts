import { HutchError } from '../protocol/errors.js'
import type { Artifact } from '../protocol/events.js'
import { inline } from '../protocol/plain-text.js'
import { ARTIFACTS, pathProblem } from '../protocol/workspace.js'
import { readFile } from '../sandboxes/guest-file.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import { sha256 } from '../store/blobs.js'
import type { Database } from '../store/database.js'
import { mediaTypeOf } from './media.js'
import type { Turn } from './turn.js'

/** In one turn. */
const MAX_FILES = 100
const MAX_BYTES = 100 * 2 ** 20

/** The files that a session's turns have handed back. The host keeps them, so they outlast the sandbox's own. */
export class Artifacts {
  constructor(
    private readonly db: Database,
    private readonly sessionId: string,
    private readonly sandbox: Sandbox,
  ) {}

  /** Those of the conversation as it stands. */
  list({ withRemoved = false } = {}): Artifact[] {
    const sql = `SELECT id AS artifactId, turn, name, media_type AS mediaType, length(bytes) AS size FROM artifacts
      WHERE session_id = ? AND turn IN (SELECT turn FROM messages WHERE session_id = ? AND active) AND removed <= ?
      ORDER BY rowid`
    return this.db.all(sql, this.sessionId, this.sessionId, Number(withRemoved))
  }

  read(id: string): Buffer {
    const row = this.db.get<{ bytes: Buffer }>(
      'SELECT bytes FROM artifacts WHERE session_id = ? AND id = ? AND NOT removed',
      this.sessionId,
      id,
    )
    if (row) return row.bytes
    throw new HutchError(
      'not_found',
      `The session has no artifact "${inline(id)}".`,
      '"hutch session artifacts" lists them.',
    )
  }

  /** Its row stays, or the next turn would take the sandbox's file again. */
  remove(id: string): void {
    this.db.run(`UPDATE artifacts SET removed = 1, bytes = x'' WHERE session_id = ? AND id = ?`, this.sessionId, id)
  }

  /** Takes what is new or has changed. */
  async collect(turn: Turn, signal: AbortSignal): Promise<void> {
    const { db, sessionId, sandbox } = this
    if (!(await sandbox.call('files.exists', { path: ARTIFACTS }, { signal }))) return
    const entries = await sandbox.call('files.list', { path: ARTIFACTS, depth: 8 }, { signal })
    const known = new Set(this.list({ withRemoved: true }).map(({ artifactId }) => artifactId))
    const leftOut: string[] = []
    let [files, room] = [0, MAX_BYTES]
    for (const { path, type, size, modifiedAt } of entries) {
      const name = path.slice(ARTIFACTS.length + 1)
      const artifactId = sha256(JSON.stringify([name, size, modifiedAt])).slice(0, 16)
      if (type !== 'file' || known.has(artifactId)) continue
      if (++files > MAX_FILES || size > room || pathProblem(name) || inline(name) !== name) {
        leftOut.push(inline(name))
        continue
      }
      const bytes = await readFile(sandbox, path, room, signal)
      const mediaType = mediaTypeOf(name, bytes)
      room -= bytes.length
      db.run(
        'INSERT OR REPLACE INTO artifacts VALUES (?, ?, ?, ?, ?, ?, 0)',
        sessionId,
        artifactId,
        turn.number,
        name,
        mediaType,
        bytes,
      )
      turn.emit({ kind: 'artifact', artifactId, name, mediaType, size: bytes.length })
    }
    if (leftOut.length === 0) return
    const names = leftOut.slice(0, 10).join(', ')
    turn.emit({
      kind: 'notice',
      text: `A turn hands back ${MAX_FILES} plainly named files and 100 MiB at most, and so not ${names}.`,
    })
  }
}
