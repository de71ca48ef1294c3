import { HutchError } from '../protocol/errors.js'
import type { FileEntry } from '../protocol/schemas.js'
import type { SandboxLink } from './link.js'

const MAX_READ_BYTES = 256 * 1024 * 1024

export interface FileOptions {
  signal?: AbortSignal
}

/** The files of a sandbox, with the rights of `user`. */
export class Files {
  readonly #link: SandboxLink

  constructor(link: SandboxLink) {
    this.#link = link
  }

  /** What a folder holds, by name. */
  async list(path = '.', { signal }: FileOptions = {}): Promise<FileEntry[]> {
    return this.#link.client().json('GET', this.#route('entries', path), { signal })
  }

  /** A file as UTF-8 text. */
  async read(path: string, options: FileOptions = {}): Promise<string> {
    return new TextDecoder('utf-8', { ignoreBOM: true }).decode(await this.readBytes(path, options))
  }

  /** A file of 256 MiB at most. */
  async readBytes(path: string, { signal }: FileOptions = {}): Promise<Uint8Array> {
    const chunks: Buffer[] = []
    let length = 0
    for await (const { body } of await this.#link.client().stream('GET', this.#route('file', path), { signal })) {
      length += body.length
      if (length > MAX_READ_BYTES) throw new HutchError('limit_exceeded', `${path} is over 256 MiB.`, 'Split it first.')
      chunks.push(body)
    }
    return Buffer.concat(chunks)
  }

  /** Creates or replaces a file, and creates the folders above it. */
  async write(path: string, content: string | Uint8Array, { signal }: FileOptions = {}): Promise<void> {
    const bytes = [typeof content === 'string' ? Buffer.from(content) : content]
    this.#link.onChange()
    await this.#link.client().json('PUT', this.#route('file', path), { bytes, signal })
  }

  #route(resource: string, path: string): string {
    return `/sandboxes/${this.#link.id}/${resource}?path=${encodeURIComponent(path.toWellFormed())}`
  }
}
