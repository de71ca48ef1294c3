import { MODES, type Mode } from '../../protocol/workspace.js'
import { mergeLines } from './merge.js'

/** A file at some moment, or null if there was none. */
export type Version = { mode: Mode; bytes: Buffer } | null

export function isSame(a: Version, b: Version): boolean {
  return a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b
}

/** What a file should become, given the baseline, the owner's folder and the sandbox, or why that cannot be decided. */
export function reconcile(base: Version, ours: Version, theirs: Version): { result: Version } | { conflict: string } {
  if (isSame(ours, base) || isSame(ours, theirs)) return { result: theirs }
  if (!base) return { conflict: 'added on both sides' }
  if (!ours) return { conflict: 'deleted here, changed in the sandbox' }
  if (!theirs) return { conflict: 'changed here, deleted in the sandbox' }
  const hasLink = [base, ours, theirs].some(({ mode }) => mode === MODES.symlink)
  const bytes = hasLink ? undefined : mergeLines(base.bytes, ours.bytes, theirs.bytes)
  if (!bytes) return { conflict: 'changed on both sides' }
  return { result: { mode: theirs.mode === base.mode ? ours.mode : theirs.mode, bytes } }
}
