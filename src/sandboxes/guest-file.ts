// Whole files, for the daemon's own use.
import { Readable } from 'node:stream'
import { HutchError } from '../protocol/errors.js'
import { toPackets } from '../protocol/packets.js'
import { inline } from '../protocol/plain-text.js'
import type { Guest } from './execute.js'

export async function readFile(guest: Guest, path: string, maxBytes: number, signal: AbortSignal): Promise<Buffer> {
  const chunks: Buffer[] = []
  let bytes = 0
  const onOutput = ({ body }: { body: Buffer }): void => {
    bytes += body.length
    if (bytes > maxBytes) throw new HutchError('limit_exceeded', `${inline(path)} is too large.`, 'Make it smaller.')
    chunks.push(Buffer.from(body))
  }
  await guest.call('files.read', { path }, { signal, onOutput })
  return Buffer.concat(chunks)
}

export async function writeFile(
  guest: Guest,
  path: string,
  content: Buffer | string,
  signal: AbortSignal,
): Promise<void> {
  await guest.call('files.write', { path }, { signal, input: toPackets(Readable.from([Buffer.from(content)])) })
}
