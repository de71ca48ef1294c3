import { createReadStream } from 'node:fs'
import { HutchError } from '../protocol/errors.js'
import { decodeSaved } from '../protocol/saved-text.js'
import { paint, say } from './terminal.js'

const MAX_BYTES = 4 * 2 ** 20

/** An argument as it is, or for `-` all of stdin. */
export async function textOrStdin(text: string): Promise<string> {
  return text === '-' ? readText('-') : text
}

/** A text file, or for `-` all of stdin. */
export async function readText(path: string): Promise<string> {
  if (path === '-' && process.stdin.isTTY) say(paint('dim', 'Type it, and end with Ctrl-D.'))
  const chunks: Buffer[] = []
  let size = 0
  for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
    size += chunk.length
    if (size > MAX_BYTES) throw new HutchError('limit_exceeded', 'The text is over 4 MiB long.', 'Give less.')
    chunks.push(chunk)
  }
  return decodeSaved(Buffer.concat(chunks)).trimEnd()
}
