import { createHash } from 'node:crypto'
import { closeSync, openSync, read, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { promisify } from 'node:util'
import { HutchError } from '../../protocol/errors.js'
import { newId } from '../../store/ids.js'

const MAX_BYTES = 32 * 2 ** 30
const CHUNK_BYTES = 256 * 1024

/** The bytes of one file. */
export interface Content {
  size: number
  chunks(): AsyncIterable<Buffer>
}

export const contentOf = (bytes: Buffer): Content => ({
  size: bytes.length,
  async *chunks() {
    yield bytes
  },
})

export async function hashOf(content: Content): Promise<string> {
  const hash = createHash('sha256')
  for await (const bytes of content.chunks()) hash.update(bytes)
  return hash.digest('hex')
}

/** For a file that is small by nature, such as a manifest. */
export function bytesOf(content: Content, what: string): Promise<Buffer> {
  if (content.size <= 4 * 2 ** 20) return buffer(content.chunks())
  throw new HutchError('limit_exceeded', `${what} is over 4 MiB.`, 'Check that it is what it should be.')
}

/**
 * The contents of any number of files, one after another in a file that has no name. So no name that an archive or a
 * client gives ever reaches the host's file system, and a crash leaves nothing behind.
 */
export class Spool implements Disposable {
  readonly #fd: number
  #size = 0
  #isOpen = true

  constructor(folder: string) {
    const path = join(folder, `spool-${newId()}`)
    this.#fd = openSync(path, 'wx+', 0o600)
    rmSync(path)
  }

  /** Begins a file. It must be whole before the next is begun. */
  begin(): Content & { append(bytes: Buffer): void } {
    const start = this.#size
    const content = {
      size: 0,
      chunks: () => this.#read(start, start + content.size),
      append: (bytes: Buffer): void => {
        if (this.#size + bytes.length > MAX_BYTES) {
          throw new HutchError(
            'limit_exceeded',
            'The files come to more than 32 GiB.',
            'Use a smaller image or context.',
          )
        }
        writeFileSync(this.#fd, bytes)
        this.#size += bytes.length
        content.size += bytes.length
      },
    }
    return content
  }

  async add(chunks: AsyncIterable<Buffer>): Promise<Content> {
    const content = this.begin()
    for await (const bytes of chunks) content.append(bytes)
    return content
  }

  [Symbol.dispose](): void {
    this.#isOpen = false
    closeSync(this.#fd)
  }

  async *#read(start: number, end: number): AsyncGenerator<Buffer> {
    for (let at = start; at < end; ) {
      // Its descriptor may be another file's by now.
      if (!this.#isOpen) throw new HutchError('cancelled', 'The build has ended.', 'Start it again.')
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at))
      const { bytesRead } = await promisify(read)(this.#fd, chunk, 0, chunk.length, at)
      at += bytesRead
      yield chunk.subarray(0, bytesRead)
    }
  }
}
