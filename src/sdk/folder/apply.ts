import { statSync } from 'node:fs'
import type { ChangeContent } from '../../protocol/diff-api.js'
import { HutchError } from '../../protocol/errors.js'
import { FolderMerge, listConflicts, type MergeTerms } from '../../protocol/merge/folder-merge.js'
import type { Packet } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import { NO_FOLDER } from '../../protocol/workspace.js'

export interface ApplyResult {
  /** Every path that the diff changed. */
  files: string[]
  /** Those that had changed in the folder too, and now hold both changes. */
  merged: string[]
}

export function unsafePath(path: string, problem: string): HutchError {
  const message = `Nothing was applied. ${inline(path)} is refused: ${problem}.`
  return new HutchError('unsafe_path', message, 'Remove or rename it in the sandbox, then apply again.')
}

const TERMS: MergeTerms = {
  ours: 'here',
  theirs: 'in the sandbox',
  keepsOwners: process.getuid?.() === 0,
  unsafePath,
  raced: (path) =>
    new HutchError(
      'conflict',
      `Nothing was applied. ${inline(path)} changed during the apply, or differs from another name only in case.`,
      'Apply again.',
    ),
}

/** Applies changes, which come sorted by path, to the folder `root`. On any refusal or conflict it changes nothing. */
export async function applyChanges(root: string, changes: AsyncIterable<Packet<ChangeContent>>): Promise<ApplyResult> {
  using merge = new FolderMerge(root, TERMS)
  for await (const change of changes) {
    if (merge.files.length === 0) requireFolder(root)
    merge.add(change)
  }
  const conflicts = merge.commit()
  if (conflicts.length === 0) return { files: merge.files, merged: merge.merged }
  throw new HutchError(
    'conflict',
    `Nothing was applied. The folder has changed in ways that conflict:\n${listConflicts(conflicts)}`,
    'Stash or undo your own changes to these files, or make them match, and apply again.',
  )
}

export function requireFolder(root: string): void {
  if (statSync(root, { throwIfNoEntry: false })?.isDirectory()) return
  if (root === NO_FOLDER)
    throw new HutchError('not_found', 'The session was made with no folder.', 'Use the patch of "hutch diff".')
  throw new HutchError(
    'not_found',
    `The folder ${root} no longer exists.`,
    'Put it back, or use the patch of "hutch diff".',
  )
}
