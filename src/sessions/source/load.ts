import { closeSync, openSync } from 'node:fs'
import { HutchError } from '../../protocol/errors.js'
import type { Packet } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import type { SourceContext, SourcePart } from '../../protocol/schemas.js'
import { modeOf, pathProblem, requireTreeSize, SOURCE_CONTEXT_FILE, USER_ID } from '../../protocol/workspace.js'
import { FileBatch, type Trees } from '../trees.js'
import { ErofsWriter } from './erofs.js'
import { RepositoryWriter } from './repository.js'

/**
 * Keeps the owner's files as the baseline, and writes them to `diskPath` as a read-only disk for the guest. Unpacking
 * them in an emulated guest would take twenty times as long.
 */
export async function loadSource(
  files: AsyncIterable<Packet<SourcePart>>,
  trees: Trees,
  diskPath: string,
): Promise<void> {
  const fd = openSync(diskPath, 'r+')
  try {
    // In the past, so that any edit gives a file a new time.
    const mtime = Math.floor(Date.now() / 1000) - 10
    const disk = new ErofsWriter(fd, { owner: USER_ID, mtime })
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
  } finally {
    closeSync(fd)
  }
}
