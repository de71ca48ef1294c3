// The host's half of the source copy, and of reading the workspace back. It parses no archive and writes to no path.
import { HutchError } from '../protocol/errors.js'
import { violation } from '../protocol/frames.js'
import type { Packet } from '../protocol/packets.js'
import { inline } from '../protocol/plain-text.js'
import type { LeftOut, SourceFile } from '../protocol/schemas.js'
import { MAX_PATH_BYTES, MAX_TREE_FILES, MODES, modeOf, pathProblem, requireTreeSize } from '../protocol/workspace.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import type { Trees, WorkspaceFile } from './trees.js'

const MAX_LEFT_OUT = 1000
const BATCH_BYTES = 4 * 1024 * 1024

/** Copies the owner's files into the sandbox, and keeps them as the baseline. */
export async function loadSource(
  sandbox: Sandbox,
  trees: Trees,
  files: AsyncIterable<Packet<SourceFile>>,
  signal: AbortSignal,
): Promise<void> {
  const batch = new Batch(trees)
  const paths: string[] = []
  let bytes = 0
  async function* recorded(): AsyncGenerator<Packet<SourceFile>> {
    for await (const file of files) {
      const { path } = file.head
      const mode = modeOf(file.head.mode)
      const problem = pathProblem(path)
      if (problem || !mode) {
        const message = `${inline(path)} cannot be copied in: ${problem ?? 'it is not a file'}.`
        throw new HutchError('unsafe_path', message, 'Leave it out.')
      }
      bytes += file.body.length
      requireTreeSize('The folder', paths.push(path), bytes)
      batch.add({ path, mode, stamp: '', bytes: file.body })
      yield file
    }
    batch.flush()
  }
  const stamps = await sandbox.call('workspace.load', null, { input: recorded(), signal })
  trees.startBaseline(paths.map((path, index) => [path, stamps[index] ?? '']))
}

/** Brings the host's picture of the workspace up to date. Returns the files that cannot come back. */
export async function captureWorkspace(sandbox: Sandbox, trees: Trees, signal: AbortSignal): Promise<LeftOut[]> {
  const known = trees.workspace()
  const sizes = new Map(known.map(({ path, size }) => [path, size]))
  const batch = new Batch(trees)
  const reported = new Set<string>()
  const leftOut: LeftOut[] = []
  let bytes = known.reduce((sum, { size }) => sum + size, 0)

  await sandbox.call(
    'workspace.capture',
    known.map(({ path, stamp }) => [path, stamp]),
    {
      signal,
      onOutput({ head, body }) {
        const { path } = head
        if (head.state === 'left-out') {
          if (leftOut.length < MAX_LEFT_OUT) leftOut.push({ path, reason: inline(head.reason) })
          return
        }
        if (pathProblem(path)) throw violation(`a file that may not come back, ${inline(path)}`)
        if (reported.has(path) || reported.size > 2 * MAX_TREE_FILES) throw violation('more files than it can have')
        reported.add(path)
        bytes -= sizes.get(path) ?? 0
        sizes.delete(path)
        if (head.state === 'gone') return trees.removeFile(path)
        if (
          head.mode === MODES.symlink &&
          (body.length === 0 || body.length > 4 * MAX_PATH_BYTES || body.includes(0))
        ) {
          throw violation('a symlink that cannot exist')
        }
        bytes += body.length
        requireTreeSize("The sandbox's workspace", sizes.set(path, body.length).size, bytes)
        batch.add({ path, mode: head.mode, stamp: head.stamp, bytes: body })
      },
    },
  )
  batch.flush()
  return leftOut
}

/** Stores files a few megabytes at a time: a transaction each would be slow, and one for all would block the daemon. */
class Batch {
  #files: WorkspaceFile[] = []
  #bytes = 0

  constructor(private readonly trees: Trees) {}

  add(file: WorkspaceFile): void {
    this.#files.push(file)
    this.#bytes += file.bytes.length + 1024
    if (this.#bytes >= BATCH_BYTES) this.flush()
  }

  flush(): void {
    this.trees.putFiles(this.#files)
    this.#files = []
    this.#bytes = 0
  }
}
