import { ByteQueue } from './byte-queue.js'

/** Keeps the head and the tail of output of any length, within `limit` bytes, and says what it cut. */
export class Excerpt {
  readonly #half: number
  readonly #head: Buffer[] = []
  readonly #tail = new ByteQueue()
  #headBytes = 0
  #cutBytes = 0

  constructor(limit: number) {
    this.#half = Math.floor(limit / 2)
  }

  get truncated(): boolean {
    return this.#cutBytes > 0
  }

  push(bytes: Buffer): void {
    const room = Math.min(bytes.length, this.#half - this.#headBytes)
    if (room > 0) this.#head.push(Buffer.from(bytes.subarray(0, room)))
    this.#headBytes += room
    this.#tail.push(bytes.subarray(room))
    const excess = this.#tail.length - this.#half
    if (excess > 0) this.#cutBytes += this.#tail.take(excess).length
  }

  /** The head and then the tail, with nothing to mark a cut. */
  toBytes(): Buffer {
    return Buffer.concat([...this.#head, this.#peekTail()])
  }

  toString(): string {
    if (!this.truncated) return this.toBytes().toString()
    const tail = this.#peekTail()
    // A character that either cut went through is dropped whole.
    const head = new TextDecoder('utf-8', { ignoreBOM: true }).decode(Buffer.concat(this.#head), { stream: true })
    let start = 0
    while (start < 3 && ((tail[start] ?? 0) & 0xc0) === 0x80) start += 1
    return `${head}\n[… ${this.#cutBytes} bytes cut …]\n${tail.toString('utf8', start)}`
  }

  #peekTail(): Buffer {
    const tail = this.#tail.take(this.#tail.length)
    this.#tail.push(tail)
    return tail
  }
}
