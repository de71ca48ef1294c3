import type { Change, FileVersion } from '../protocol/api.js'
import type { Mode } from '../protocol/workspace.js'
import type { Blobs } from '../store/blobs.js'
import type { Database } from '../store/database.js'

export interface WorkspaceFile {
  path: string
  mode: Mode
  stamp: string
  bytes: Buffer
}

const INSERT = `INSERT OR REPLACE INTO trees (session_id, tree, path, mode, hash, size, stamp)`

/** A session's two lists of files: its baseline, and the workspace as the guest last showed it. A diff lies between. */
export class Trees {
  constructor(
    private readonly db: Database,
    private readonly blobs: Blobs,
    private readonly sessionId: string,
  ) {}

  workspace(): { path: string; stamp: string; size: number }[] {
    return this.db.all(
      `SELECT path, stamp, size FROM trees WHERE session_id = ? AND tree = 'workspace'`,
      this.sessionId,
    )
  }

  putFiles(files: WorkspaceFile[]): void {
    this.db.transaction(() => {
      for (const { path, mode, stamp, bytes } of files) {
        const values = [this.sessionId, path, mode, this.blobs.put(bytes), bytes.length, stamp]
        this.db.run(`${INSERT} VALUES (?, 'workspace', ?, ?, ?, ?, ?)`, ...values)
      }
    })
  }

  removeFile(path: string): void {
    this.#remove('workspace', path)
  }

  /** Makes the workspace as it stands the first baseline, and notes the stamps that the guest gave its files. */
  startBaseline(stamps: [path: string, stamp: string][]): void {
    this.db.transaction(() => {
      const copy = `SELECT session_id, 'baseline', path, mode, hash, size, '' FROM trees WHERE session_id = ?`
      this.db.run(`${INSERT} ${copy}`, this.sessionId)
      const sql = `UPDATE trees SET stamp = ? WHERE session_id = ? AND tree = 'workspace' AND path = ?`
      for (const [path, stamp] of stamps) this.db.run(sql, stamp, this.sessionId, path)
    })
  }

  baselineOf(path: string): FileVersion | null {
    const sql = `SELECT mode, hash FROM trees WHERE session_id = ? AND tree = 'baseline' AND path = ?`
    return this.db.get<FileVersion>(sql, this.sessionId, path) ?? null
  }

  advanceBaseline(changes: Change[]): void {
    this.db.transaction(() => {
      for (const { path, after } of changes) {
        if (!after) this.#remove('baseline', path)
        else {
          const row = `SELECT ?, 'baseline', ?, ?, hash, length(bytes), '' FROM blobs WHERE hash = ?`
          this.db.run(`${INSERT} ${row}`, this.sessionId, path, after.mode, after.hash)
        }
      }
    })
  }

  changes(): Change[] {
    const version = (tree: string): string =>
      `max(iif(tree = '${tree}', json_object('mode', mode, 'hash', hash), NULL))`
    const sql = `SELECT json_object('path', path, 'before', json(old), 'after', json(new)) AS json FROM (
      SELECT path, ${version('baseline')} AS old, ${version('workspace')} AS new
      FROM trees WHERE session_id = ? GROUP BY path) WHERE old IS NOT new ORDER BY path`
    return this.db.documents(sql, this.sessionId)
  }

  #remove(tree: 'baseline' | 'workspace', path: string): void {
    this.db.run('DELETE FROM trees WHERE session_id = ? AND tree = ? AND path = ?', this.sessionId, tree, path)
  }
}
