// Bringing changes that were made elsewhere into a vault's files, so that neither side loses anything.
import { posix } from 'node:path'
import type { Merged } from '../../protocol/ghosts/vault-api.js'
import { isSame, type Places, reconcile, type Version } from '../../protocol/merge/reconcile.js'
import { decodeSaved } from '../../protocol/saved-text.js'
import { MODES } from '../../protocol/workspace.js'
import { sha256 } from '../../store/blobs.js'
import { memoryAt, mergeEntries } from './entries.js'
import type { Folder } from './folder.js'

export interface Incoming {
  path: string
  base: Version
  theirs: Version
}

export type Conflict = Merged['conflicts'][number]

export const textOf = (version: Version | undefined): string =>
  version && version.mode !== MODES.symlink ? decodeSaved(version.bytes) : ''

/** What the file is to become. Two changes to a memory file never conflict. */
export function resolve(files: Folder, { path, base, theirs }: Incoming, places: Places): ReturnType<typeof reconcile> {
  const ours = files.get(path)
  if (ours === undefined) return { conflict: `a file on one side and a folder on the other` }
  const outcome = reconcile(base, ours, theirs, places)
  if ('result' in outcome || !memoryAt(path) || !ours || !theirs) return outcome
  const bytes = Buffer.from(mergeEntries(textOf(base), textOf(ours), textOf(theirs)))
  return { result: { mode: MODES.file, bytes } }
}

/** Where the two conflict, the vault's version stays and theirs is put beside it, with `label` in its name. */
export function combine(files: Folder, change: Incoming, places: Places, label: string): Conflict | undefined {
  const { path, theirs } = change
  const ours = files.get(path)
  if (!ours && !theirs) return undefined
  const outcome = resolve(files, change, places)
  if ('result' in outcome) {
    if (!isSame(outcome.result, ours ?? null)) files.set(path, outcome.result)
    return undefined
  }
  const keptAs = theirs && (ours === null ? path : placeFor(files, path, theirs, label))
  if (keptAs) files.set(keptAs, theirs)
  return { path, reason: outcome.conflict, keptAs }
}

/** One that has this version already will do, so that a second try after a crash makes no second copy. */
function placeFor(files: Folder, path: string, version: NonNullable<Version>, label: string): string {
  const { dir, name, ext } = posix.parse(path)
  const hash = sha256(version.bytes).slice(0, 8)
  const isFree = (place: string): boolean => {
    const there = Buffer.byteLength(posix.basename(place)) <= 255 ? files.get(place) : undefined
    return there !== undefined && (there === null || isSame(there, version))
  }
  const beside = [label, `${label}-${hash}`].map((mark) => posix.join(dir, `${name}.${mark}${ext}`))
  return beside.find(isFree) ?? `${label}-${hash}${ext.slice(0, 20)}`
}

/** Deletions come first, since one may make way for a folder, or for a file in a folder's place. */
export const inOrder = <Change extends { after: unknown }>(changes: Change[]): Change[] =>
  changes.toSorted((a, b) => Number(Boolean(a.after)) - Number(Boolean(b.after)))

export const describeConflict = ({ path, reason, keptAs }: Conflict): string =>
  `${path} was ${reason}. ${keptAs && keptAs !== path ? `Both versions are kept, one as ${keptAs}.` : 'It is kept.'}`
