import { HutchError } from '../../protocol/errors.js'
import type { Packet } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import type { GuestContext, SourceEnd, SourceFile, SourcePart } from '../../protocol/schemas.js'
import { type Mode, modeOf, pathProblem, requireTreeSize, SOURCE_CONTEXT_FILE } from '../../protocol/workspace.js'
import type { SourceWriter } from '../../sandboxes/sandbox.js'
import { FileBatch, type Trees } from '../trees.js'
import { type Lineage, PLAIN_SETTINGS } from './lineage.js'
import { RepositoryWriter } from './repository.js'

/** Keeps the owner's files as the baseline, and gives them to `disk` for the guest, with a git repository of them. */
export async function loadSource(
  parts: AsyncIterable<Packet<SourcePart>>,
  { trees, lineage }: { trees: Trees; lineage: Lineage },
  disk: SourceWriter,
  mtime: number,
  withGit = true,
): Promise<void> {
  const batch = new FileBatch(trees)
  const total = { files: 0, bytes: 0 }
  let settings = PLAIN_SETTINGS
  let end: SourceEnd = { ignoreRules: [], withheld: [] }
  let writer: RepositoryWriter | undefined
  const repository = (): RepositoryWriter =>
    (writer ??= new RepositoryWriter((...file) => withGit && disk.add(...file), settings.format, mtime))

  for await (const { head, body: bytes } of parts) {
    if ('settings' in head) {
      if (writer)
        throw new HutchError('invalid_argument', "The copy's settings came after its files.", 'Send them first.')
      settings = head.settings
    } else if ('object' in head) repository().objects.addHistory(head, bytes)
    else if ('path' in head) {
      const { path } = head
      const mode = checkedMode(head)
      total.files += 1
      total.bytes += bytes.length
      requireTreeSize('The folder', total.files, total.bytes)
      disk.add(path, head.mode & 0o170777, bytes)
      repository().add(path, mode, bytes)
      batch.add({ path, version: { mode, bytes } })
    } else end = head
  }
  const origin = repository().finish(end)
  const context: GuestContext = {
    ignoreRules: end.ignoreRules,
    withheld: end.withheld,
    tips: withGit ? [origin.tip.id] : [],
  }
  disk.add(SOURCE_CONTEXT_FILE, 0o100644, Buffer.from(JSON.stringify(context)))
  disk.finish()
  batch.flush()
  trees.startBaseline()
  lineage.begin({ settings, origin })
}

/** The mode of a file that may be copied in. */
export function checkedMode(file: SourceFile): Mode {
  const mode = modeOf(file.mode)
  const problem = pathProblem(file.path)
  if (mode && !problem) return mode
  const message = `${inline(file.path)} cannot be copied in: ${problem ?? 'it is not a file'}.`
  throw new HutchError('unsafe_path', message, 'Leave it out.')
}
