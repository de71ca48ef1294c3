import { Bell } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { Excerpt } from '../../protocol/excerpt.js'
import { type Bytes, ownBytes } from './bytes.js'

const MAX_CAPTURED_BYTES = 2 * 1024 * 1024

/** How far a command may run ahead of a loop that reads it. */
const MAX_UNREAD_BYTES = 1024 * 1024

export type Encoding = 'text' | 'bytes'
export type Chunk<E extends Encoding> = E extends 'bytes' ? Bytes : string

interface Reader {
  unread: Buffer[]
  bytes: number
}

/** One of a command's outputs: captured as head and tail, and whole for a listener or a loop. */
export class Output<E extends Encoding> {
  readonly #excerpt = new Excerpt(MAX_CAPTURED_BYTES)
  readonly #readers = new Set<Reader>()
  readonly #changed = new Bell()
  readonly #decode: (bytes?: Buffer) => Chunk<E>
  #end: { error?: unknown } | undefined

  constructor(
    private readonly encoding: E | undefined,
    private readonly listener: ((chunk: Chunk<E>) => unknown) | undefined,
  ) {
    this.#decode = decoder(encoding)
  }

  get truncated(): boolean {
    return this.#excerpt.truncated
  }

  get captured(): Chunk<E> {
    return (this.encoding === 'bytes' ? ownBytes([this.#excerpt.toBytes()]) : this.#excerpt.toString()) as Chunk<E>
  }

  /** Resolves when every reader can take more. */
  async push(bytes: Buffer): Promise<void> {
    this.#excerpt.push(bytes)
    for (const reader of this.#readers) {
      reader.unread.push(bytes)
      reader.bytes += bytes.length
    }
    this.#changed.ring()
    await this.#tell(bytes)
    while (!this.#end && [...this.#readers].some((reader) => reader.bytes > MAX_UNREAD_BYTES))
      await this.#changed.wait()
  }

  async end(): Promise<void> {
    await this.#tell()
    this.#end ??= {}
    this.#changed.ring()
  }

  fail(error: unknown): void {
    this.#end ??= { error }
    this.#changed.ring()
  }

  /** All of it from the start, for as long as the capture still has that. */
  async *read(): AsyncGenerator<Chunk<E>> {
    if (this.truncated) {
      throw new HutchError('limit_exceeded', 'Over 2 MiB of output went by unread.', 'Start reading it sooner.')
    }
    const decode = decoder(this.encoding)
    const earlier = this.#excerpt.toBytes()
    const reader = { unread: [earlier], bytes: earlier.length }
    this.#readers.add(reader)
    try {
      for (let isOver = false; !isOver; ) {
        while (reader.unread.length === 0 && !this.#end) await this.#changed.wait()
        const bytes = reader.unread.shift()
        isOver = bytes === undefined
        reader.bytes -= bytes?.length ?? 0
        this.#changed.ring()
        const chunk = decode(bytes)
        if (chunk.length > 0) yield chunk
      }
      if (this.#end?.error) throw this.#end.error
    } finally {
      this.#readers.delete(reader)
      this.#changed.ring()
    }
  }

  #tell(bytes?: Buffer): unknown {
    const chunk = this.listener && this.#decode(bytes)
    return chunk?.length && this.listener?.(chunk)
  }
}

/** Called with no bytes, it gives what an unfinished character has left. */
function decoder<E extends Encoding>(encoding: E | undefined): (bytes?: Buffer) => Chunk<E> {
  if (encoding === 'bytes') return (bytes = Buffer.alloc(0)) => ownBytes([bytes]) as Chunk<E>
  const utf8 = new TextDecoder('utf-8', { ignoreBOM: true })
  return (bytes) => utf8.decode(bytes, { stream: bytes !== undefined }) as Chunk<E>
}
