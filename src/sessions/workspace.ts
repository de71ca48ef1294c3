import type { Change, CommitPart, CommitsEnd, Diff } from '../protocol/diff-api.js'
import { OneAtATime } from '../protocol/one-at-a-time.js'
import type { Packet } from '../protocol/packets.js'
import type { LeftOut, SourcePart } from '../protocol/schemas.js'
import type { Baseline, SyncPart, SyncResult } from '../protocol/sync-api.js'
import type { Sandbox, SourceWriter } from '../sandboxes/sandbox.js'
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
  readonly #steps = new OneAtATime()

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

  load(files: AsyncIterable<Packet<SourcePart>>, signal: AbortSignal, { withGit = true } = {}): Promise<void> {
    const write = (writer: SourceWriter, mtime: number): Promise<void> =>
      loadSource(files, this.#parts, writer, mtime, withGit)
    return this.sandbox.attachSource(write, signal, { replaces: this.sandbox.record.pending?.isCached })
  }

  diff(signal: AbortSignal): Promise<Diff> {
    return this.alone(async () => {
      const leftOut = await this.#capture(signal)
      return { ...(await this.diffs.take()), leftOut }
    })
  }

  /** What a diff would be made of. Nothing is stored for review. */
  changes(signal: AbortSignal): Promise<{ changes: Change[]; leftOut: LeftOut[] }> {
    return this.alone(async () => {
      const leftOut = await this.#capture(signal)
      return { changes: this.#parts.trees.changes(), leftOut }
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
    return this.#steps.run(work)
  }

  async #capture(signal: AbortSignal): Promise<LeftOut[]> {
    await this.#followDisk(signal)
    return captureWorkspace(this.sandbox, this.#parts.trees, signal)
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

/** For a session whose source is to be loaded again. */
export function clearWorkspace(db: Database, sessionId: string): void {
  for (const table of ['trees', 'stamps', 'diffs', 'sources', 'syncs', 'applied_paths'])
    db.run(`DELETE FROM ${table} WHERE session_id = ?`, sessionId)
}

/** Gives a new session the baseline of another. */
export function branchWorkspace(db: Database, from: string, to: string): void {
  db.run('INSERT INTO trees SELECT ?, tree, path, mode, hash, size FROM trees WHERE session_id = ?', to, from)
  db.run('INSERT INTO stamps SELECT ?, path, stamp FROM stamps WHERE session_id = ?', to, from)
  db.run('INSERT INTO sources SELECT ?, sync_id, json FROM sources WHERE session_id = ?', to, from)
  db.run('INSERT INTO syncs SELECT ?, id, parent_id, origin, changes FROM syncs WHERE session_id = ?', to, from)
  db.run('INSERT INTO applied_paths SELECT ?, path FROM applied_paths WHERE session_id = ?', to, from)
}
