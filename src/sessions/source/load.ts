import { closeSync, openSync } from 'node:fs'
import { HutchError } from '../../protocol/errors.js'
import type { Packet } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import type { SourceFile } from '../../protocol/schemas.js'
import { modeOf, pathProblem, requireTreeSize, USER_ID } from '../../protocol/workspace.js'
import { FileBatch, type Trees } from '../trees.js'
import { ErofsWriter } from './erofs.js'
import { RepositoryWriter } from './repository.js'

/**
 * Keeps the owner's files as the baseline, and writes them to `diskPath` as a read-only disk for the guest. Unpacking
 * them in an emulated guest would take twenty times as long.
 */
export async function loadSource(
  files: AsyncIterable<Packet<SourceFile>>,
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
    for await (const { head, body: bytes } of files) {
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
    repository.finish()
    disk.finish()
    batch.flush()
    trees.startBaseline()
  } finally {
    closeSync(fd)
  }
}
