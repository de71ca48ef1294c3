// The daemon's half of a sync. The guest merges, since it has the files; the baseline then follows.
import { setImmediate as breathe } from 'node:timers/promises'
import type { Change, ChangeContent } from '../../protocol/diff-api.js'
import { HutchError } from '../../protocol/errors.js'
import { objectId } from '../../protocol/git/objects.js'
import { listConflicts } from '../../protocol/merge/folder-merge.js'
import type { Packet } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import type { SourceEnd } from '../../protocol/schemas.js'
import type { Baseline, SyncPart, SyncResult } from '../../protocol/sync-api.js'
import { requireTreeSize } from '../../protocol/workspace.js'
import type { Sandbox } from '../../sandboxes/sandbox.js'
import { type Blobs, sha256 } from '../../store/blobs.js'
import type { Diffs } from '../diffs.js'
import type { Trees } from '../trees.js'
import type { Lineage } from './lineage.js'
import { checkedMode } from './load.js'
import { type GitFile, GuestObjects } from './objects.js'

export interface Parts {
  sandbox: Sandbox
  blobs: Blobs
  trees: Trees
  diffs: Diffs
  lineage: Lineage
}

export function describeBaseline({ trees, lineage }: Parts): Baseline {
  const files = trees.baseline()
  const commits = Object.entries(lineage.origin.commits).map(([original, { id }]) => [original, id])
  const id = sha256(JSON.stringify([lineage.current, files])).slice(0, 16)
  return { id, settings: lineage.settings, files, commits: Object.fromEntries(commits) }
}

export async function syncSource(
  parts: Parts,
  since: string,
  upload: AsyncIterable<Packet<SyncPart>>,
  signal: AbortSignal,
): Promise<Omit<SyncResult, 'leftOut'>> {
  const { sandbox, diffs, lineage } = parts
  const packs: Packet<{ packFile: string }>[] = []
  const objects = new GuestObjects(lineage.settings.format, (packFile, body) =>
    packs.push({ head: { packFile }, body }),
  )
  const { changes, end } = await receive(parts, upload, objects)
  const baseline = describeBaseline(parts)
  if (baseline.id !== since)
    throw new HutchError('conflict', 'Nothing was synced. The session has changed meanwhile.', 'Sync again.')

  const files = await gitFiles(parts, baseline, changes, objects)
  const origin = objects.finish(files, end, lineage.origin, Math.floor(Date.now() / 1000))
  const paths = new Set(files.map(({ path }) => path))
  // The guest has had such a file before it was excluded, so its changes to it still come back.
  const context = { ignoreRules: end.ignoreRules, withheld: end.withheld.filter((path) => !paths.has(path)) }
  function* input(): Generator<Packet<ChangeContent | { packFile: string }>> {
    for (const change of changes) yield diffs.content(change)
    yield* packs
  }

  const id = lineage.propose(origin, changes)
  const request = { id, context, tip: origin.tip.id, shallow: objects.shallow }
  const { conflicts, merged, trouble } = await sandbox
    .call('workspace.sync', request, { signal, input: input() })
    .catch((error) => {
      // After any other failure, the guest may have it all the same.
      if (['conflict', 'unsafe_path'].includes(HutchError.from(error).code)) lineage.withdraw(id)
      throw error
    })
  if (conflicts.length > 0) {
    lineage.withdraw(id)
    throw new HutchError(
      'conflict',
      `Nothing was synced. The folder and the sandbox have changed in ways that conflict:\n${listConflicts(conflicts)}`,
      'Undo the changes to these files on one side, or make them match, and sync again.',
    )
  }
  lineage.moveTo(id)
  await sandbox.sync()
  const isMerged = new Set(merged)
  return {
    files: changes.map(({ path, before, after }) => ({
      path,
      status: before ? (after ? 'modified' : 'deleted') : 'added',
    })),
    merged: changes.flatMap(({ path }) => (isMerged.has(path) ? path : [])),
    commits: objects.commitCount,
    notices: trouble
      ? [`The files were synced, but the sandbox's git shows them as uncommitted: ${inline(trouble)}`]
      : [],
  }
}

/** The changes come back sorted by path, with their bytes stored. */
async function receive(
  { blobs, trees }: Parts,
  upload: AsyncIterable<Packet<SyncPart>>,
  objects: GuestObjects,
): Promise<{ changes: Change[]; end: SourceEnd }> {
  const changes = new Map<string, Change>()
  let end: SourceEnd | undefined
  let bytes = 0
  let count = 0
  for await (const { head, body } of upload) {
    if ('object' in head) objects.addHistory(head, body)
    else if ('gone' in head) {
      const before = trees.baselineOf(head.gone)
      if (before) changes.set(head.gone, { path: head.gone, before, after: null })
    } else if ('path' in head) {
      const { path } = head
      bytes += body.length
      requireTreeSize('The folder', ++count, bytes)
      changes.set(path, {
        path,
        before: trees.baselineOf(path),
        after: { mode: checkedMode(head), hash: blobs.put(body) },
      })
    } else end = head
  }
  if (!end) throw new HutchError('invalid_argument', 'The copy was cut off or malformed.', 'Send it again.')
  return { changes: [...changes.values()].sort((a, b) => (a.path < b.path ? -1 : 1)), end }
}

/** The baseline as it will be. What the guest's repository may lack of it is added to `objects`. */
async function gitFiles(
  { blobs, diffs, lineage }: Parts,
  baseline: Baseline,
  changes: Change[],
  objects: GuestObjects,
): Promise<GitFile[]> {
  const versions = new Map(baseline.files.map(([path, mode, hash]) => [path, { mode, hash }]))
  for (const { path, after } of changes) {
    if (after) versions.set(path, after)
    else versions.delete(path)
  }
  const fresh = new Set([...changes.map(({ path }) => path), ...diffs.appliedPaths()])
  const { format } = lineage.settings
  const files: GitFile[] = []
  let size = 0
  for (const [path, { mode, hash }] of versions) {
    const bytes = blobs.get(hash)
    files.push({ path, mode, id: fresh.has(path) ? objects.add('blob', bytes) : objectId(format, 'blob', bytes) })
    size += bytes.length
    requireTreeSize('The folder', files.length, size)
    if (files.length % 100 === 0 || bytes.length > 2 ** 20) await breathe()
  }
  return files
}
