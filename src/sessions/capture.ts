import { violation } from '../protocol/frames.js'
import { MAX_LINK_BYTES } from '../protocol/git/limits.js'
import { inline } from '../protocol/plain-text.js'
import type { LeftOut } from '../protocol/schemas.js'
import { MAX_TREE_FILES, MODES, pathProblem, requireTreeSize } from '../protocol/workspace.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import { FileBatch, type Trees } from './trees.js'

const MAX_LEFT_OUT = 1000

/**
 * Brings the host's picture of the workspace up to date, and returns the files that cannot come back. What the guest
 * sends goes into the database and nowhere else: no path of its choosing is opened here.
 */
export async function captureWorkspace(sandbox: Sandbox, trees: Trees, signal: AbortSignal): Promise<LeftOut[]> {
  const stamps = trees.stamps()
  const sizes = trees.sizes()
  const batch = new FileBatch(trees)
  const unreported = new Set(stamps.map(([path]) => path))
  const reported = new Set<string>()
  const leftOut: LeftOut[] = []
  let bytes = [...sizes.values()].reduce((sum, size) => sum + size, 0)

  await sandbox.call('workspace.capture', stamps, {
    signal,
    onOutput({ head, body }) {
      const { path } = head
      if (head.state === 'left-out') {
        if (leftOut.length < MAX_LEFT_OUT) leftOut.push({ path, reason: inline(head.reason) })
        if (unreported.delete(path)) trees.forget(path)
        return
      }
      // As in git, an ignore rule hides a file only as long as the owner does not have it.
      if (head.state === 'present' && head.ignored && !trees.baselineOf(path)) {
        if (unreported.delete(path)) trees.forget(path)
        return
      }
      if (pathProblem(path) || reported.has(path)) throw violation(`a file that may not come back, ${inline(path)}`)
      if (head.state === 'present' && head.mode === MODES.symlink) requireLinkTarget(body)
      reported.add(path)
      unreported.delete(path)
      bytes -= sizes.get(path) ?? 0
      sizes.delete(path)
      if (head.state === 'present') {
        sizes.set(path, body.length)
        bytes += body.length
      }
      // Deleted paths are remembered too, and so have a bound of their own.
      const files = Math.max(sizes.size, reported.size + unreported.size - MAX_TREE_FILES)
      requireTreeSize("The sandbox's workspace", files, bytes)
      batch.add({
        path,
        stamp: head.stamp,
        version: head.state === 'present' ? { mode: head.mode, bytes: body } : null,
      })
    },
  })
  batch.flush()
  return leftOut
}

export function requireLinkTarget(target: Buffer): void {
  if (target.length === 0 || target.length > MAX_LINK_BYTES || target.includes(0)) {
    throw violation('a symlink that cannot exist')
  }
}
