import { Bell } from './deadline.js'
import { abortError, type HutchError } from './errors.js'
import { type Frame, MAX_PAYLOAD_BYTES, violation } from './frames.js'

/** How much a sender may have in flight on one stream before its reader must catch up. */
export const WINDOW_BYTES = 1024 * 1024

/** Charged for each frame on top of its payload, so that a window also bounds the number of buffered frames. */
const FRAME_COST = 256

/** What a stream needs of its channel. */
export interface StreamLink {
  send(type: Frame['type'], payload?: Buffer): void
  /** The frames that `send` makes go out in one write. */
  together(send: () => void): void
  /** Resolves when the transport wants more bytes. */
  drained(): Promise<void>
  /** The stream is over in both directions. */
  release(): void
}

/** One of a channel's two-way byte streams, with its own flow control. It has one reader. */
export class Stream implements AsyncIterable<Buffer> {
  readonly #link: StreamLink
  readonly #controller = new AbortController()
  readonly #changed = new Bell()
  readonly #unread: Buffer[] = []
  #writes: Promise<unknown> = Promise.resolve()
  #sendCredit = WINDOW_BYTES
  #receiveCredit = WINDOW_BYTES
  #owedCredit = 0
  #sentEnd = false
  #receivedEnd = false

  constructor(link: StreamLink) {
    this.#link = link
  }

  /** Aborts when either side resets the stream or the channel goes. */
  get signal(): AbortSignal {
    return this.#controller.signal
  }

  /** Resolves once the bytes are on their way. Writes go out whole and in the order of the calls. */
  write(...parts: Buffer[]): Promise<void> {
    return this.#inOrder(async () => {
      for (const piece of parts.flatMap(piecesOf)) this.#link.send('data', await this.#paidFor(piece))
    })
  }

  /** Ends this side's half, after `last`. The other half stays open. */
  end(last?: Buffer): Promise<void> {
    return this.#inOrder(async () => {
      const pieces = last ? piecesOf(last) : []
      const final = pieces.pop()
      for (const piece of pieces) this.#link.send('data', await this.#paidFor(piece))
      if (final) await this.#paidFor(final)
      this.#alive()
      this.#sentEnd = true
      this.#link.together(() => {
        if (final) this.#link.send('data', final)
        this.#link.send('end')
      })
      if (this.#receivedEnd) this.#link.release()
    })
  }

  /** Fails both halves: here with `error`, and at the other end with `told`. */
  reset(error: HutchError, told = error): void {
    if (this.signal.aborted) return
    if (!(this.#sentEnd && this.#receivedEnd)) {
      const { code, message, hint } = told
      this.#link.send('reset', Buffer.from(JSON.stringify({ code, message: message.slice(0, 4000), hint })))
    }
    this.fail(error)
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    while (this.#alive()) {
      const bytes = this.#unread.shift()
      if (bytes) {
        this.#repay(bytes.length + FRAME_COST)
        yield bytes
      } else if (this.#receivedEnd) return
      else await this.#changed.wait()
    }
  }

  // The channel calls the rest as frames arrive.

  receiveData(payload: Buffer): void {
    this.#receiveCredit -= payload.length + FRAME_COST
    if (this.#receivedEnd) throw violation('data after the end of a stream')
    if (this.#receiveCredit < 0) throw violation('more data than its flow-control window allows')
    // A small view would keep the whole buffer that it was cut from alive.
    this.#unread.push(payload.length < 4096 ? Buffer.from(payload) : payload)
    this.#changed.ring()
  }

  receiveCredit(payload: Buffer): void {
    const amount = payload.length === 4 ? payload.readUInt32BE() : 0
    this.#sendCredit += amount
    if (amount === 0 || this.#sendCredit > WINDOW_BYTES) throw violation('credit for data that it never received')
    this.#changed.ring()
  }

  receiveEnd(): void {
    this.#receivedEnd = true
    if (this.#sentEnd) this.#link.release()
    this.#changed.ring()
  }

  fail(error: HutchError): void {
    this.#unread.length = 0
    this.#link.release()
    this.#controller.abort(error)
    this.#changed.ring()
  }

  async #paidFor(piece: Buffer): Promise<Buffer> {
    await this.#link.drained()
    while (this.#alive() && this.#sendCredit < piece.length + FRAME_COST) await this.#changed.wait()
    this.#sendCredit -= piece.length + FRAME_COST
    return piece
  }

  #alive(): true {
    if (this.signal.aborted) throw abortError(this.signal)
    return true
  }

  #inOrder(write: () => Promise<void>): Promise<void> {
    const written = this.#writes.then(write)
    this.#writes = written.catch(() => {})
    return written
  }

  #repay(cost: number): void {
    this.#owedCredit += cost
    if (this.#owedCredit < WINDOW_BYTES / 4 || this.#receivedEnd) return
    const payload = Buffer.allocUnsafe(4)
    payload.writeUInt32BE(this.#owedCredit)
    this.#receiveCredit += this.#owedCredit
    this.#owedCredit = 0
    this.#link.send('credit', payload)
  }
}

function piecesOf(bytes: Buffer): Buffer[] {
  const count = Math.ceil(bytes.length / MAX_PAYLOAD_BYTES)
  return Array.from({ length: count }, (_, n) => bytes.subarray(n * MAX_PAYLOAD_BYTES, (n + 1) * MAX_PAYLOAD_BYTES))
}
