import type { CommitPart, FileVersion } from '../protocol/diff-api.js'
import { violation } from '../protocol/frames.js'
import { requireBranchSize } from '../protocol/git/limits.js'
import { inline } from '../protocol/plain-text.js'
import { MAX_FILE_BYTES, MODES, type Mode, pathProblem } from '../protocol/workspace.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import { sha256 } from '../store/blobs.js'
import { requireLinkTarget } from './capture.js'
import type { Trees } from './trees.js'

interface Export {
  trees: Trees
  /** The paths of the diff. */
  reviewed: Set<string>
  send(part: CommitPart, body?: Buffer): Promise<void>
  signal: AbortSignal
}

/**
 * Passes the guest's commits on as fields and file contents, checked and bounded. No object of the guest's goes with
 * them. Resolves with a notice if its git could not list them.
 */
export async function exportCommits(
  sandbox: Sandbox,
  { trees, reviewed, send, signal }: Export,
): Promise<string | undefined> {
  const total = { commits: 0, changes: 0, bytes: 0 }
  const carried = new Map<string, boolean>()
  const { trouble } = await sandbox.call('workspace.commits', null, {
    signal,
    async onOutput({ head, body }) {
      total['commit' in head ? 'commits' : 'changes'] += 1
      total.bytes += body.length
      requireBranchSize(total)
      if ('commit' in head) return send(head)

      const { path, beforeBytes } = head
      if (total.commits === 0 || beforeBytes > body.length || pathProblem(path))
        throw violation(`a change that may not come back, ${inline(path)}`)
      const before = versionOf(head.before, body.subarray(0, beforeBytes))
      const after = versionOf(head.after, body.subarray(beforeBytes))
      // A file that is not in the diff either came and went, or was applied already. Only the first belongs on a branch.
      const isCarried = carried.get(path) ?? (reviewed.has(path) || isSameVersion(before, trees.baselineOf(path)))
      carried.set(path, isCarried)
      if (isCarried) await send({ path, before, after, beforeBytes }, body)
    },
  })
  return (
    trouble &&
    `The sandbox's commits could not all be read, so their changes are in the last commit: ${inline(trouble)}`
  )
}

const isSameVersion = (a: FileVersion | null, b: FileVersion | null): boolean =>
  a?.hash === b?.hash && a?.mode === b?.mode

function versionOf(mode: Mode | null, bytes: Buffer): FileVersion | null {
  if (bytes.length > (mode ? MAX_FILE_BYTES : 0)) throw violation('a file of the wrong size')
  if (mode === MODES.symlink) requireLinkTarget(bytes)
  return mode && { mode, hash: sha256(bytes) }
}
