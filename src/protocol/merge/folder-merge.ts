import { readFileSync, readlinkSync, type Stats } from 'node:fs'
import { join } from 'node:path'
import type { ChangeContent } from '../diff-api.js'
import type { Packet } from '../packets.js'
import { inline } from '../plain-text.js'
import { ancestorsOf, modeOf, pathProblem } from '../workspace.js'
import { isSame, type Places, reconcile, type Version } from './reconcile.js'
import { filesUnder, lstat, type Terms, Transaction } from './transaction.js'

export type MergeTerms = Terms & Places

export interface Conflict {
  path: string
  reason: string
}

/** The two versions that a change carries. */
export function versionsOf({ head, body }: Packet<ChangeContent>): { before: Version; after: Version } {
  return {
    before: head.before && { mode: head.before.mode, bytes: body.subarray(0, head.beforeBytes) },
    after: head.after && { mode: head.after.mode, bytes: body.subarray(head.beforeBytes) },
  }
}

export const listConflicts = (conflicts: Conflict[]): string =>
  conflicts.map(({ path, reason }) => `  ${inline(path)}: ${inline(reason)}`).join('\n')

/** Merges changes three ways into the folder `root`, all of them or none. Every step is synchronous. */
export class FolderMerge implements Disposable {
  /** Every path that was given. */
  readonly files: string[] = []
  /** Those that had changed in `root` too, and get both changes. */
  readonly merged: string[] = []
  readonly #transaction: Transaction
  readonly #conflicts = new Map<string, string>()
  readonly #deleted = new Set<string>()
  readonly #foldersToReplace: string[] = []

  constructor(
    private readonly root: string,
    private readonly terms: MergeTerms,
  ) {
    this.#transaction = new Transaction(root, terms)
  }

  /** Changes must come sorted by path. */
  add(change: Packet<ChangeContent>): void {
    const { root, terms } = this
    const { path } = change.head
    const problem = pathProblem(path)
    if (problem) throw terms.unsafePath(path, problem)
    const { before: base, after: theirs } = versionsOf(change)
    this.files.push(path)

    const blocker = firstNonFolder(root, path)
    if (blocker && !this.#deleted.has(blocker.path)) {
      const name = inline(blocker.path)
      if (blocker.stat.isSymbolicLink()) throw terms.unsafePath(path, `it passes through the symlink ${name}`)
      if (theirs) this.#conflicts.set(path, `${name} is a file ${terms.ours}`)
    }
    const stat = blocker ? undefined : lstat(join(root, path))
    if (stat?.isDirectory() && theirs) this.#foldersToReplace.push(path)
    const seen = stat?.isDirectory() ? undefined : stat
    const ours = seen ? read(join(root, path), seen) : null

    const outcome =
      ours === undefined ? { conflict: `not a regular file ${terms.ours}` } : reconcile(base, ours, theirs, terms)
    if ('conflict' in outcome) this.#conflicts.set(path, outcome.conflict)
    else {
      if (!outcome.result) this.#deleted.add(path)
      if (!isSame(outcome.result, theirs)) this.merged.push(path)
      if (!isSame(outcome.result, ours ?? null)) this.#transaction.set(path, outcome.result, seen)
    }
  }

  /** Changes the folder, unless there are conflicts. It returns those. */
  commit(): Conflict[] {
    for (const path of this.#foldersToReplace) {
      const emptied = filesUnder(join(this.root, path)).every((name) => this.#deleted.has(`${path}/${name}`))
      if (!emptied) this.#conflicts.set(path, `a folder with other files ${this.terms.ours}`)
    }
    if (this.#conflicts.size === 0) this.#transaction.commit()
    return [...this.#conflicts].map(([path, reason]) => ({ path, reason }))
  }

  [Symbol.dispose](): void {
    this.#transaction[Symbol.dispose]()
  }
}

function firstNonFolder(root: string, path: string): { path: string; stat: Stats } | undefined {
  for (const folder of ancestorsOf(path)) {
    const stat = lstat(join(root, folder))
    if (!stat?.isDirectory()) return stat && { path: folder, stat }
  }
  return undefined
}

/** Nothing for a socket, a FIFO or a device. */
function read(path: string, stat: Stats): Version | undefined {
  const mode = modeOf(stat.mode)
  return mode && { mode, bytes: stat.isSymbolicLink() ? readlinkSync(path, 'buffer') : readFileSync(path) }
}
