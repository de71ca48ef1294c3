import { readFileSync, readlinkSync, type Stats, statSync } from 'node:fs'
import { join } from 'node:path'
import type { ChangeContent } from '../../protocol/diff-api.js'
import { HutchError } from '../../protocol/errors.js'
import type { Packet } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import { ancestorsOf, modeOf, pathProblem } from '../../protocol/workspace.js'
import { isSame, reconcile, type Version } from './reconcile.js'
import { filesUnder, lstat, Transaction, unsafePath } from './transaction.js'

export interface ApplyResult {
  /** Every path that the diff changed. */
  files: string[]
  /** Those that had changed in the folder too, and now hold both changes. */
  merged: string[]
}

/** Applies changes, which come sorted by path, to the folder `root`. On any refusal or conflict it changes nothing. */
export async function applyChanges(root: string, changes: AsyncIterable<Packet<ChangeContent>>): Promise<ApplyResult> {
  using transaction = new Transaction(root)
  const result: ApplyResult = { files: [], merged: [] }
  const conflicts = new Map<string, string>()
  const deleted = new Set<string>()
  const foldersToReplace: string[] = []

  for await (const { head, body } of changes) {
    if (result.files.length === 0) requireFolder(root)
    const { path } = head
    const problem = pathProblem(path)
    if (problem) throw unsafePath(path, problem)
    const base = head.before && { mode: head.before.mode, bytes: body.subarray(0, head.beforeBytes) }
    const theirs = head.after && { mode: head.after.mode, bytes: body.subarray(head.beforeBytes) }
    result.files.push(path)

    const blocker = firstNonFolder(root, path)
    if (blocker && !deleted.has(blocker.path)) {
      if (blocker.stat.isSymbolicLink()) throw unsafePath(path, `it passes through the symlink ${inline(blocker.path)}`)
      if (theirs) conflicts.set(path, `${inline(blocker.path)} is a file here`)
    }
    const stat = blocker ? undefined : lstat(join(root, path))
    if (stat?.isDirectory() && theirs) foldersToReplace.push(path)
    const seen = stat?.isDirectory() ? undefined : stat
    const ours = seen ? read(join(root, path), seen) : null

    const outcome = ours === undefined ? { conflict: 'not a regular file here' } : reconcile(base, ours, theirs)
    if ('conflict' in outcome) conflicts.set(path, outcome.conflict)
    else {
      if (!outcome.result) deleted.add(path)
      if (!isSame(outcome.result, theirs)) result.merged.push(path)
      if (!isSame(outcome.result, ours ?? null)) transaction.set(path, outcome.result, seen)
    }
  }

  for (const path of foldersToReplace) {
    const emptied = filesUnder(join(root, path)).every((name) => deleted.has(`${path}/${name}`))
    if (!emptied) conflicts.set(path, 'a folder with other files here')
  }
  if (conflicts.size > 0) throw conflictError(conflicts)
  transaction.commit()
  return result
}

function requireFolder(root: string): void {
  if (statSync(root, { throwIfNoEntry: false })?.isDirectory()) return
  throw new HutchError(
    'not_found',
    `The folder ${root} no longer exists.`,
    'Put it back, or use the patch of "hutch diff".',
  )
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

function conflictError(conflicts: Map<string, string>): HutchError {
  const lines = [...conflicts].map(([path, why]) => `  ${inline(path)}: ${why}`)
  return new HutchError(
    'conflict',
    `Nothing was applied. The folder has changed in ways that conflict:\n${lines.join('\n')}`,
    'Stash or undo your own changes to these files, or make them match, and apply again.',
  )
}
