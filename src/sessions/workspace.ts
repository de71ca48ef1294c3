import type { CommitPart, CommitsEnd, Diff } from '../protocol/diff-api.js'
import type { Packet } from '../protocol/packets.js'
import type { SourcePart } from '../protocol/schemas.js'
import type { Baseline, SyncPart, SyncResult } from '../protocol/sync-api.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import { Blobs } from '../store/blobs.js'
import type { Database } from '../store/database.js'
import { captureWorkspace } from './capture.js'
import { exportCommits } from './commits.js'
import { Diffs } from './diffs.js'
import { Lineage } from './source/lineage.js'
import { loadSource } from './source/load.js'
import { describeBaseline, type Parts, syncSource } from './source/sync.js'
import { Trees } from './trees.js'

/** A session's copy of its folder, and how that differs from the baseline. */
export class Workspace {
  readonly diffs: Diffs
  readonly #parts: Parts
  #last: Promise<unknown> = Promise.resolve()

  constructor(
    db: Database,
    sessionId: string,
    private readonly sandbox: Sandbox,
  ) {
    const blobs = new Blobs(db)
    const trees = new Trees(db, blobs, sessionId)
    this.diffs = new Diffs(db, blobs, trees, sessionId)
    this.#parts = { sandbox, blobs, trees, diffs: this.diffs, lineage: new Lineage(db, trees, sessionId) }
  }

  load(files: AsyncIterable<Packet<SourcePart>>, signal: AbortSignal): Promise<void> {
    const replaces = this.sandbox.record.pending?.isCached
    return this.sandbox.attachSource((writer, mtime) => loadSource(files, this.#parts, writer, mtime), signal, {
      replaces,
    })
  }

  diff(signal: AbortSignal): Promise<Diff> {
    return this.alone(async () => {
      await this.#followDisk(signal)
      const leftOut = await captureWorkspace(this.sandbox, this.#parts.trees, signal)
      return { ...(await this.diffs.take()), leftOut }
    })
  }

  /** What a client compares its folder with. Like `sync`, it is for between turns. */
  async baseline(signal: AbortSignal): Promise<Baseline> {
    await this.#followDisk(signal)
    return describeBaseline(this.#parts)
  }

  /** Merges in how the folder differs from the baseline `since`. */
  async sync(
    since: string,
    parts: AsyncIterable<Packet<SyncPart>>,
    signal: AbortSignal,
  ): Promise<Omit<SyncResult, 'leftOut'>> {
    await this.#followDisk(signal)
    return syncSource(this.#parts, since, parts, signal)
  }

  /** The guest's own commits, as far as they may go with the diff `diffId`. */
  async commits(
    diffId: string,
    send: (part: CommitPart, body?: Buffer) => Promise<void>,
    signal: AbortSignal,
  ): Promise<CommitsEnd> {
    const { trees, lineage } = this.#parts
    const base = lineage.origin.commit
    const reviewed = new Set(this.diffs.pending(diffId).map(({ path }) => path))
    return { base, notice: await exportCommits(this.sandbox, { trees, reviewed, send, signal }) }
  }

  /** Runs `work` with no diff under way. */
  alone<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work)
    this.#last = result.catch(() => {})
    return result
  }

  /** A disk from before a sync lacks the owner's changes. Against a baseline that had them, its diff would undo them. */
  async #followDisk(signal: AbortSignal): Promise<void> {
    const { lineage } = this.#parts
    if (lineage.hasSyncs) lineage.moveTo(await this.sandbox.call('workspace.synced', null, { signal }))
  }
}

/** The hashes of the blobs that some session needs. */
export const USED_BLOBS = `SELECT hash FROM trees
  UNION SELECT field.value FROM diffs, json_tree(diffs.json) AS field WHERE field.key = 'hash'
  UNION SELECT field.value FROM syncs, json_tree(syncs.changes) AS field WHERE field.key = 'hash'`

/** Gives a new session the baseline of another. */
export function branchWorkspace(db: Database, from: string, to: string): void {
  db.run('INSERT INTO trees SELECT ?, tree, path, mode, hash, size FROM trees WHERE session_id = ?', to, from)
  db.run('INSERT INTO stamps SELECT ?, path, stamp FROM stamps WHERE session_id = ?', to, from)
  db.run('INSERT INTO sources SELECT ?, sync_id, json FROM sources WHERE session_id = ?', to, from)
  db.run('INSERT INTO syncs SELECT ?, id, parent_id, origin, changes FROM syncs WHERE session_id = ?', to, from)
  db.run('INSERT INTO applied_paths SELECT ?, path FROM applied_paths WHERE session_id = ?', to, from)
}
