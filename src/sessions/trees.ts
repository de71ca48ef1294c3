import type { Change, FileVersion } from '../protocol/diff-api.js'
import type { Mode } from '../protocol/workspace.js'
import type { Blobs } from '../store/blobs.js'
import type { Database } from '../store/database.js'

export interface WorkspaceFile {
  path: string
  /** Null if it is gone. */
  version: { mode: Mode; bytes: Buffer } | null
  /** The guest's, if the guest reported it. */
  stamp?: string
}

const INSERT = 'INSERT OR REPLACE INTO trees (session_id, tree, path, mode, hash, size)'
const BATCH_BYTES = 4 * 1024 * 1024

/** A session's two lists of files: its baseline, and the workspace as the guest last showed it. A diff lies between. */
export class Trees {
  constructor(
    private readonly db: Database,
    private readonly blobs: Blobs,
    private readonly sessionId: string,
  ) {}

  /** The size of each file of the workspace. */
  sizes(): Map<string, number> {
    const sql = `SELECT path, size FROM trees WHERE session_id = ? AND tree = 'workspace'`
    return new Map(
      this.db.all<{ path: string; size: number }>(sql, this.sessionId).map(({ path, size }) => [path, size]),
    )
  }

  stamps(): [path: string, stamp: string][] {
    return this.db.documents('SELECT json_array(path, stamp) AS json FROM stamps WHERE session_id = ?', this.sessionId)
  }

  updateWorkspace(files: WorkspaceFile[]): void {
    const { db, blobs, sessionId } = this
    db.transaction(() => {
      for (const { path, version, stamp } of files) {
        if (stamp !== undefined) db.run('INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)', sessionId, path, stamp)
        if (!version) this.#remove('workspace', path)
        else {
          const { mode, bytes } = version
          db.run(`${INSERT} VALUES (?, 'workspace', ?, ?, ?, ?)`, sessionId, path, mode, blobs.put(bytes), bytes.length)
        }
      }
    })
  }

  /** Takes back whatever the guest has reported of `path`, so that it is no change. */
  forget(path: string): void {
    const { db, sessionId } = this
    const baseline = `SELECT session_id, 'workspace', path, mode, hash, size FROM trees WHERE session_id = ? AND tree = 'baseline' AND path = ?`
    db.transaction(() => {
      this.#remove('workspace', path)
      db.run(`${INSERT} ${baseline}`, sessionId, path)
      // A file of the baseline must still be looked at next time.
      if (this.baselineOf(path))
        db.run(`UPDATE stamps SET stamp = '' WHERE session_id = ? AND path = ?`, sessionId, path)
      else db.run('DELETE FROM stamps WHERE session_id = ? AND path = ?', sessionId, path)
    })
  }

  /** Makes the workspace as it stands the first baseline. */
  startBaseline(): void {
    this.db.run(
      `${INSERT} SELECT session_id, 'baseline', path, mode, hash, size FROM trees WHERE session_id = ?`,
      this.sessionId,
    )
  }

  baselineOf(path: string): FileVersion | null {
    const sql = `SELECT mode, hash FROM trees WHERE session_id = ? AND tree = 'baseline' AND path = ?`
    return this.db.get<FileVersion>(sql, this.sessionId, path) ?? null
  }

  /** Sorted by path. */
  baseline(): [path: string, mode: Mode, hash: string][] {
    const sql = `SELECT json_array(path, mode, hash) AS json FROM trees WHERE session_id = ? AND tree = 'baseline' ORDER BY path`
    return this.db.documents(sql, this.sessionId)
  }

  /** Advances the baseline by changes that came from the owner. The next capture looks at each of them. */
  rebase(changes: Pick<Change, 'path' | 'after'>[]): void {
    this.db.transaction(() => {
      this.advanceBaseline(changes)
      for (const { path } of changes) {
        this.forget(path)
        this.db.run(`INSERT OR REPLACE INTO stamps VALUES (?, ?, '')`, this.sessionId, path)
      }
    })
  }

  advanceBaseline(changes: Pick<Change, 'path' | 'after'>[]): void {
    this.db.transaction(() => {
      for (const { path, after } of changes) {
        if (!after) this.#remove('baseline', path)
        else {
          const row = `SELECT ?, 'baseline', ?, ?, hash, length(bytes) FROM blobs WHERE hash = ?`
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

/** Stores files a few megabytes at a time: a transaction each would be slow, and one for all would block the daemon. */
export class FileBatch {
  #files: WorkspaceFile[] = []
  #bytes = 0

  constructor(private readonly trees: Trees) {}

  add(file: WorkspaceFile): void {
    this.#files.push(file)
    this.#bytes += (file.version?.bytes.length ?? 0) + 1024
    if (this.#bytes >= BATCH_BYTES) this.flush()
  }

  flush(): void {
    this.trees.updateWorkspace(this.#files)
    this.#files = []
    this.#bytes = 0
  }
}
