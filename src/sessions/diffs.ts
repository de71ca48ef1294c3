import { setImmediate as breathe } from 'node:timers/promises'
import type { Change, ChangeContent, Diff, FileChange, FileVersion } from '../protocol/diff-api.js'
import { HutchError } from '../protocol/errors.js'
import type { Packet } from '../protocol/packets.js'
import { MODES } from '../protocol/workspace.js'
import { type Blobs, sha256 } from '../store/blobs.js'
import type { Database } from '../store/database.js'
import { filePatch, type Side } from './patch-format.js'
import type { Trees } from './trees.js'

/** Past these, the patch names a file and leaves its content out. It is applied in full all the same. */
const MAX_SHOWN_FILE_BYTES = 8 * 1024 * 1024
const MAX_PATCH_CHARACTERS = 64 * 1024 * 1024

const KEPT_DIFFS = 20

/** A session's diffs. Each is stored as it is shown, so that what is applied later is exactly what was reviewed. */
export class Diffs {
  constructor(
    private readonly db: Database,
    private readonly blobs: Blobs,
    private readonly trees: Trees,
    private readonly sessionId: string,
  ) {}

  /** The difference between the baseline and the workspace as last captured. */
  async take(): Promise<Omit<Diff, 'leftOut'>> {
    const changes = this.trees.changes()
    const json = JSON.stringify(changes)
    const id = sha256(json).slice(0, 16)
    this.db.run('INSERT OR REPLACE INTO diffs (session_id, id, json) VALUES (?, ?, ?)', this.sessionId, id, json)
    const newest = 'SELECT rowid FROM diffs WHERE session_id = ? ORDER BY rowid DESC LIMIT ?'
    this.db.run(
      `DELETE FROM diffs WHERE session_id = ? AND rowid NOT IN (${newest})`,
      this.sessionId,
      this.sessionId,
      KEPT_DIFFS,
    )

    const files: FileChange[] = []
    let patch = ''
    for (const change of changes) {
      const [before, after] = [this.side(change.before), this.side(change.after)]
      const size = Math.max(before?.bytes.length ?? 0, after?.bytes.length ?? 0)
      const shown = size <= MAX_SHOWN_FILE_BYTES && patch.length + size <= MAX_PATCH_CHARACTERS
      const { text, ...figures } = filePatch(change.path, before, after, shown)
      const status = before ? (after ? 'modified' : 'deleted') : 'added'
      files.push({ ...change, status, ...figures, ...(after?.mode === MODES.symlink && { target: `${after.bytes}` }) })
      patch += text
      await breathe()
    }
    return { id, files, patch }
  }

  /** The changes of a diff that was taken earlier, provided that it still starts from the baseline. */
  pending(id: string): Change[] {
    const [changes] = this.db.documents<Change[]>(
      'SELECT json FROM diffs WHERE session_id = ? AND id = ?',
      this.sessionId,
      id,
    )
    const fits = ({ path, before }: Change): boolean => {
      const baseline = this.trees.baselineOf(path)
      return baseline?.hash === before?.hash && baseline?.mode === before?.mode
    }
    if (changes?.every(fits)) return changes
    throw new HutchError('stale_diff', `The diff ${id} is out of date, or was applied already.`, 'Take the diff again.')
  }

  markApplied(id: string): void {
    this.advance(this.pending(id))
  }

  /** The owner's side has these changes now. */
  advance(changes: Change[]): void {
    this.db.transaction(() => {
      this.trees.advanceBaseline(changes)
      for (const { path } of changes)
        this.db.run('INSERT OR IGNORE INTO applied_paths VALUES (?, ?)', this.sessionId, path)
    })
  }

  appliedPaths(): string[] {
    const rows = this.db.all<{ path: string }>('SELECT path FROM applied_paths WHERE session_id = ?', this.sessionId)
    return rows.map(({ path }) => path)
  }

  /** A change with the bytes of both versions. */
  content(change: Change): Packet<ChangeContent> {
    const [before, after] = [this.side(change.before), this.side(change.after)]
    const body = Buffer.concat([before, after].flatMap((side) => (side ? [side.bytes] : [])))
    return { head: { ...change, beforeBytes: before?.bytes.length ?? 0 }, body }
  }

  side(version: FileVersion | null): Side {
    return version && { mode: version.mode, bytes: this.blobs.get(version.hash) }
  }
}
