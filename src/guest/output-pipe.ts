import { closeSync, fchownSync } from 'node:fs'
import { Socket } from 'node:net'
import { Bell } from '../protocol/deadline.js'
import { bytesInPipe, pipe } from './linux.js'
import type { Account } from './users.js'

/** Carries one of a command's outputs to a sink, no faster than the sink takes it. */
export class OutputPipe {
  /** The end to give to the command. */
  readonly fd: number
  readonly #readFd: number
  readonly #socket: Socket
  readonly #moved = new Bell()
  #sink: ((bytes: Buffer) => void | Promise<void>) | undefined
  #deliveredBytes = 0

  constructor(owner: Account, sink: (bytes: Buffer) => void | Promise<void>) {
    const { read, write } = pipe()
    fchownSync(write, owner.uid, owner.gid)
    this.fd = write
    this.#readFd = read
    this.#sink = sink
    this.#socket = new Socket({ fd: read, readable: true, writable: false })
    // A sink fails only when its caller has gone, and the command is then killed.
    this.#pump()
      .catch(() => {})
      .finally(() => this.#detach())
  }

  /**
   * Call when the command has exited. Delivers all that it wrote, without waiting for background processes that hold
   * the pipe too. Their later output is read and dropped, so that they neither block nor die of SIGPIPE.
   */
  async finish(): Promise<void> {
    const written = this.#socket.destroyed ? 0 : this.#socket.bytesRead + bytesInPipe(this.#readFd)
    closeSync(this.fd)
    while (this.#sink && this.#deliveredBytes < written) await this.#moved.wait()
    this.#detach()
  }

  async #pump(): Promise<void> {
    for await (const bytes of this.#socket as AsyncIterable<Buffer>) {
      await this.#sink?.(bytes)
      this.#deliveredBytes += bytes.length
      this.#moved.ring()
    }
  }

  #detach(): void {
    this.#sink = undefined
    this.#moved.ring()
  }
}
