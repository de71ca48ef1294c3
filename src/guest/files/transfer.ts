// Whole folders, in and out.
import { existsSync, realpathSync } from 'node:fs'
import type { AtPath, TransferPart, TransferResult } from '../../protocol/file-schemas.js'
import type { Packet } from '../../protocol/packets.js'
import { readTransfer } from '../../protocol/transfer-reader.js'
import { TransferWriter } from '../../protocol/transfer-writer.js'
import { absolute } from '../defaults.js'
import { asUser } from '../users.js'

export function* readFolder({ path, user }: AtPath): Generator<Packet<TransferPart>> {
  const parts = readTransfer(absolute(path))
  try {
    for (let part = asUser(user, () => parts.next()); !part.done; part = asUser(user, () => parts.next())) {
      yield part.value
    }
  } finally {
    parts.return(undefined)
  }
}

export async function writeFolder(
  { path, user }: AtPath,
  parts: AsyncIterable<Packet<TransferPart>>,
): Promise<TransferResult> {
  // The guest's own links, such as /bin, are there to be followed.
  const root = asUser(user, () => (existsSync(absolute(path)) ? realpathSync(absolute(path)) : absolute(path)))
  using writer = new TransferWriter(root)
  for await (const part of parts) asUser(user, () => writer.add(part))
  return writer.finish()
}
