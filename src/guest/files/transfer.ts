// Whole folders, in and out.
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
  using writer = new TransferWriter(absolute(path))
  for await (const part of parts) asUser(user, () => writer.add(part))
  return writer.finish()
}
