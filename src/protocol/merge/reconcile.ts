import { MODES, type Mode } from '../workspace.js'
import { mergeLines } from './lines.js'

/** A file at some moment, or null if there was none. */
export type Version = { mode: Mode; bytes: Buffer } | null

export function isSame(a: Version, b: Version): boolean {
  return a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b
}

/** Where each of the two versions is, as a conflict words it. */
export interface Places {
  ours: string
  theirs: string
}

/** What a file should become, given the baseline and its two descendants, or why that cannot be decided. */
export function reconcile(
  base: Version,
  ours: Version,
  theirs: Version,
  places: Places = { ours: 'here', theirs: 'there' },
): { result: Version } | { conflict: string } {
  if (isSame(ours, base) || isSame(ours, theirs)) return { result: theirs }
  if (!base) return { conflict: 'added on both sides' }
  if (!ours) return { conflict: `deleted ${places.ours}, changed ${places.theirs}` }
  if (!theirs) return { conflict: `changed ${places.ours}, deleted ${places.theirs}` }
  const hasLink = [base, ours, theirs].some(({ mode }) => mode === MODES.symlink)
  const bytes = hasLink ? undefined : mergeLines(base.bytes, ours.bytes, theirs.bytes)
  if (!bytes) return { conflict: 'changed on both sides' }
  return { result: { mode: theirs.mode === base.mode ? ours.mode : theirs.mode, bytes } }
}
