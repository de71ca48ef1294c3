import { readSync } from 'node:fs'
import type { Socket } from 'node:net'
import { Bell, type Deferred, deferred } from '../../protocol/deadline.js'
import { withoutBlocking } from '../linux.js'

export type Sink = (bytes: Buffer) => void | Promise<void>

/** More than a pipe can hold. A flush stops there, or a background process that keeps writing could hold it for ever. */
const MAX_FLUSH_BYTES = 2 * 1024 * 1024

const scratch = Buffer.allocUnsafeSlow(64 * 1024)

/** Carries one of a command's outputs to a sink, no faster than the sink takes it. */
export class Outlet {
  readonly #changed = new Bell()
  readonly #flushes: Deferred<void>[] = []
  #sink: Sink | undefined
  #isOver = false

  /** `socket` reads from `fd`, and owns it. */
  constructor(
    private readonly socket: Socket,
    private readonly fd: number,
    sink: Sink,
  ) {
    this.#sink = sink
    for (const event of ['readable', 'error', 'close']) socket.on(event, () => this.#changed.ring())
    void this.#pump()
  }

  /** Resolves when all that has been written so far is delivered, without waiting for the writers to go. */
  async flush(): Promise<void> {
    if (this.#isOver) return
    const flushed = deferred()
    this.#flushes.push(flushed)
    this.#changed.ring()
    await flushed.promise
  }

  /** Flushes. Later output is read and dropped, so that background processes neither block nor die of SIGPIPE. */
  async finish(): Promise<void> {
    await this.flush()
    this.#sink = undefined
  }

  async #pump(): Promise<void> {
    while (!this.socket.destroyed) {
      const flushes = this.#flushes.splice(0)
      let left = MAX_FLUSH_BYTES
      while (left > 0) {
        const bytes: Buffer | null = this.socket.read() ?? (flushes.length > 0 ? this.#readNow() : null)
        if (!bytes) break
        left -= bytes.length
        await this.#deliver(bytes)
      }
      for (const flushed of flushes) flushed.resolve()
      if (left > 0 && this.#flushes.length === 0 && !this.socket.destroyed) await this.#changed.wait()
    }
    this.#isOver = true
    for (const flushed of this.#flushes) flushed.resolve()
  }

  /** What the socket has not read yet. */
  #readNow(): Buffer | null {
    const length = this.socket.destroyed ? 0 : withoutBlocking(() => readSync(this.fd, scratch))
    return length > 0 ? Buffer.from(scratch.subarray(0, length)) : null
  }

  async #deliver(bytes: Buffer): Promise<void> {
    try {
      await this.#sink?.(bytes)
    } catch {
      // A sink fails only when its caller has gone.
      this.#sink = undefined
    }
  }
}
