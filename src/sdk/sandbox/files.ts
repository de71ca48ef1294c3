import { resolve } from 'node:path'
import { deferred } from '../../protocol/deadline.js'
import { HutchError, rethrow } from '../../protocol/errors.js'
import type { FileEntry, FileEvent, SearchResult, TransferResult } from '../../protocol/file-schemas.js'
import { encodePacket } from '../../protocol/packets.js'
import { readTransfer } from '../../protocol/transfer-reader.js'
import { TransferWriter } from '../../protocol/transfer-writer.js'
import { type Bytes, ownBytes } from './bytes.js'
import { type Content, chunksOf } from './content.js'
import type { Link } from './link.js'

const MAX_READ_BYTES = 256 * 1024 * 1024
const MAX_DOWNLOAD_BYTES = 16 * 2 ** 30

export interface FileOptions {
  /** Whose rights to use. Default: the template's USER, else `user`. */
  user?: string
  signal?: AbortSignal
}

export interface SearchOptions extends FileOptions {
  /** A file or a folder. Default: the working folder. */
  path?: string
  /** Only files that match, such as `*.py`. */
  glob?: string
  ignoreCase?: boolean
  /** Takes the pattern as text, and not as a regular expression. */
  literal?: boolean
  /** How many matches. Default: 1,000. At most 10,000. */
  limit?: number
}

/** `using` stops it. */
export interface Watch extends Disposable {
  stop(): void
  /** Resolves when it is stopped or its folder is gone, and rejects if it fails. */
  done: Promise<void>
}

/** The files of a sandbox. Relative paths start at the template's WORKDIR, else at /home/user, or at /workspace in a session. */
export class Files {
  readonly #link: Link

  /** @internal */
  constructor(link: Link) {
    this.#link = link
  }

  /** A file as UTF-8 text. */
  async read(path: string, options: FileOptions = {}): Promise<string> {
    return new TextDecoder('utf-8', { ignoreBOM: true }).decode(await this.readBytes(path, options))
  }

  /** A file of 256 MiB at most. */
  async readBytes(path: string, { signal, ...options }: FileOptions = {}): Promise<Bytes> {
    const chunks: Buffer[] = []
    let length = 0
    for await (const { body } of await this.#link.open('files.read', { ...options, path }, { signal })) {
      length += body.length
      if (length > MAX_READ_BYTES) throw new HutchError('limit_exceeded', `${path} is over 256 MiB.`, 'Use readStream.')
      chunks.push(body)
    }
    return ownBytes(chunks)
  }

  /** A file of any size. */
  async readStream(path: string, { signal, ...options }: FileOptions = {}): Promise<ReadableStream<Bytes>> {
    const reply = await this.#link.open('files.read', { ...options, path }, { signal })
    const packets = reply[Symbol.asyncIterator]()
    return new ReadableStream({
      async pull(controller) {
        const { done, value } = await packets.next()
        if (done) controller.close()
        else controller.enqueue(ownBytes([value.body]))
      },
      cancel: () => reply.close(),
    })
  }

  /** Creates or replaces a file, and creates the folders above it. A write that fails leaves the old file whole. */
  async write(path: string, content: Content, { signal, ...options }: FileOptions = {}): Promise<void> {
    await this.#link.call('files.write', { ...options, path }, { bytes: chunksOf(content), signal })
  }

  /** What a folder holds, by name, down to `depth` levels. Default: 1. */
  list(path = '.', { signal, ...options }: FileOptions & { depth?: number } = {}): Promise<FileEntry[]> {
    return this.#link.call('files.list', { ...options, path }, { signal })
  }

  /** A symlink is described, and not followed. */
  stat(path: string, { signal, ...options }: FileOptions = {}): Promise<FileEntry> {
    return this.#link.call('files.stat', { ...options, path }, { signal })
  }

  exists(path: string, { signal, ...options }: FileOptions = {}): Promise<boolean> {
    return this.#link.call('files.exists', { ...options, path }, { signal })
  }

  /** Makes a folder and those above it. Returns false if it was there. */
  mkdir(path: string, { signal, ...options }: FileOptions = {}): Promise<boolean> {
    return this.#link.call('files.mkdir', { ...options, path }, { signal })
  }

  /** Gives a file or a folder the path `to`. A file that is there is replaced. */
  async move(path: string, to: string, { signal, ...options }: FileOptions = {}): Promise<void> {
    await this.#link.call('files.move', { ...options, path, to }, { signal })
  }

  /** Removes a file, or a folder with all that it holds. Returns false if there was none. */
  remove(path: string, { signal, ...options }: FileOptions = {}): Promise<boolean> {
    return this.#link.call('files.remove', { ...options, path }, { signal })
  }

  /** The lines that match a regular expression, in ripgrep's syntax. Binary files and `.git` are passed over. */
  search(pattern: string, { path = '.', signal, ...options }: SearchOptions = {}): Promise<SearchResult> {
    return this.#link.call('files.search', { ...options, pattern, path }, { signal })
  }

  /** Resolves once the folder is watched. A move is a `remove` and a `create`. */
  async watch(
    path: string,
    onEvent: (event: FileEvent) => unknown,
    { signal, ...options }: FileOptions & { recursive?: boolean } = {},
  ): Promise<Watch> {
    if (typeof onEvent !== 'function') {
      throw new HutchError('invalid_argument', 'files.watch needs a function to call.', 'Pass it after the path.')
    }
    const reply = await this.#link.open('files.watch', { ...options, path }, { signal })
    const ended = deferred()
    const stop = (): void => {
      ended.resolve()
      reply.close()
    }
    reply.consume((head) => head.type !== 'watching' && onEvent(head)).then(() => ended.resolve(), ended.reject)
    return { stop, done: ended.promise, [Symbol.dispose]: stop }
  }

  /** Copies a file or folder of this machine to `path`, with modes and symlinks. A folder that is there is merged into. */
  upload(localPath: string, path: string, { signal, ...options }: FileOptions = {}): Promise<TransferResult> {
    function* bytes(): Generator<Buffer> {
      for (const { head, body } of readTransfer(resolve(localPath))) yield encodePacket(head, body)
    }
    return this.#link.call('files.upload', { ...options, path }, { bytes: bytes(), signal })
  }

  /** The reverse of `upload`. Whatever the guest sends, nothing is written outside `localPath`, nor more than `maxBytes` (16 GiB). */
  async download(
    path: string,
    localPath: string,
    { maxBytes = MAX_DOWNLOAD_BYTES, signal, ...options }: FileOptions & { maxBytes?: number } = {},
  ): Promise<TransferResult> {
    using writer = new TransferWriter(resolve(localPath), maxBytes)
    const reply = await this.#link.open('files.download', { ...options, path }, { signal })
    await reply.consume((head, body) => writer.add({ head, body })).catch(rethrow)
    return writer.finish()
  }
}
