import type { Diff } from '../protocol/diff-api.js'
import type { Packet } from '../protocol/packets.js'
import type { SourcePart } from '../protocol/schemas.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import { Blobs } from '../store/blobs.js'
import type { Database } from '../store/database.js'
import { captureWorkspace } from './capture.js'
import { Diffs } from './diffs.js'
import { loadSource } from './source/load.js'
import { Trees } from './trees.js'

/** A session's copy of its folder, and how that differs from the baseline. */
export class Workspace {
  readonly diffs: Diffs
  readonly #trees: Trees
  #last: Promise<unknown> = Promise.resolve()

  constructor(
    db: Database,
    sessionId: string,
    private readonly sandbox: Sandbox,
  ) {
    const blobs = new Blobs(db)
    this.#trees = new Trees(db, blobs, sessionId)
    this.diffs = new Diffs(db, blobs, this.#trees, sessionId)
  }

  load(files: AsyncIterable<Packet<SourcePart>>, signal: AbortSignal): Promise<void> {
    const replaces = this.sandbox.record.pending?.isCached
    return this.sandbox.attachSource((writer, mtime) => loadSource(files, this.#trees, writer, mtime), signal, {
      replaces,
    })
  }

  diff(signal: AbortSignal): Promise<Diff> {
    return this.alone(async () => {
      const leftOut = await captureWorkspace(this.sandbox, this.#trees, signal)
      return { ...(await this.diffs.take()), leftOut }
    })
  }

  /** Runs `work` with no diff under way. */
  alone<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work)
    this.#last = result.catch(() => {})
    return result
  }
}

/** The hashes of the blobs that some session needs. */
export const USED_BLOBS = `SELECT hash FROM trees
  UNION SELECT field.value FROM diffs, json_tree(diffs.json) AS field WHERE field.key = 'hash'`

/** Gives a new session the baseline of another. */
export function branchWorkspace(db: Database, from: string, to: string): void {
  db.run('INSERT INTO trees SELECT ?, tree, path, mode, hash, size FROM trees WHERE session_id = ?', to, from)
  db.run('INSERT INTO stamps SELECT ?, path, stamp FROM stamps WHERE session_id = ?', to, from)
}
