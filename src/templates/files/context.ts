import { HutchError } from '../../protocol/errors.js'
import type { TransferPart } from '../../protocol/file-schemas.js'
import type { Packet } from '../../protocol/packets.js'
import type { Spool } from './spool.js'
import { newFolder, Tree } from './tree.js'

/** A build's context, as its client sends it. Every file is root's. */
export async function readContext(parts: AsyncIterable<Packet<TransferPart>>, spool: Spool): Promise<Tree> {
  const tree = new Tree()
  const attributes = { uid: 0, gid: 0, mtime: Math.floor(Date.now() / 1000) }
  let open: ReturnType<Spool['begin']> | undefined
  for await (const { head, body } of parts) {
    if ((head.type === 'data') !== (open !== undefined)) throw MALFORMED
    if (head.type === 'directory') tree.put(head.path, newFolder({ ...attributes, mode: head.mode & 0o777 }))
    else if (head.type === 'symlink')
      tree.put(head.path, { type: 'symlink', ...attributes, mode: 0o777, target: head.target })
    else if (head.type === 'file') {
      open = spool.begin()
      const mtime = Math.max(0, Math.floor(head.mtimeMs / 1000))
      tree.put(head.path, { type: 'file', ...attributes, mtime, mode: head.mode & 0o777, content: open })
    }
    open?.append(body)
    if (!('more' in head && head.more)) open = undefined
  }
  if (open) throw MALFORMED
  return tree
}

const MALFORMED = new HutchError('invalid_argument', "The build's context was cut off or malformed.", 'Send it again.')
