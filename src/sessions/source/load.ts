import { HutchError } from '../../protocol/errors.js'
import type { Packet } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import type { SourceContext, SourcePart } from '../../protocol/schemas.js'
import { modeOf, pathProblem, requireTreeSize, SOURCE_CONTEXT_FILE } from '../../protocol/workspace.js'
import type { SourceWriter } from '../../sandboxes/sandbox.js'
import { FileBatch, type Trees } from '../trees.js'
import { RepositoryWriter } from './repository.js'

/** Keeps the owner's files as the baseline, and gives them to `disk` for the guest, with a git repository of them. */
export async function loadSource(
  files: AsyncIterable<Packet<SourcePart>>,
  trees: Trees,
  disk: SourceWriter,
  mtime: number,
): Promise<void> {
  const repository = new RepositoryWriter((...file) => disk.add(...file), mtime)
  const batch = new FileBatch(trees)
  const total = { files: 0, bytes: 0 }
  let context: SourceContext = { ignoreRules: [], withheld: [] }
  for await (const { head, body: bytes } of files) {
    if (!('path' in head)) {
      context = head
      continue
    }
    const { path } = head
    const mode = modeOf(head.mode)
    const problem = pathProblem(path)
    if (problem || !mode) {
      const message = `${inline(path)} cannot be copied in: ${problem ?? 'it is not a file'}.`
      throw new HutchError('unsafe_path', message, 'Leave it out.')
    }
    total.files += 1
    total.bytes += bytes.length
    requireTreeSize('The folder', total.files, total.bytes)
    disk.add(path, head.mode & 0o170777, bytes)
    repository.add(path, mode, bytes)
    batch.add({ path, version: { mode, bytes } })
  }
  disk.add(SOURCE_CONTEXT_FILE, 0o100644, Buffer.from(JSON.stringify(context)))
  repository.finish(context.ignoreRules)
  disk.finish()
  batch.flush()
  trees.startBaseline()
}
