import { Buffer } from 'node:buffer'
import { writeSync } from 'node:fs'
import { nextTick } from 'node:process'
import { Writable } from 'node:stream'

type Callback = (error?: Error | null) => void

const FULL_PIPE_PAUSE_MS = 5

export function writeAll(fd: number, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(fd, bytes, written)
    } catch (error) {
      // A child process may have made the pipe non-blocking for all who share it.
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, FULL_PIPE_PAUSE_MS)
    }
  }
}

/** A stdout or stderr with no queue: Node's own holds text back when the pipe is full, and jams if stopped mid-write. */
export class DirectOutput extends Writable {
  constructor(readonly fd: number) {
    super()
  }

  override write(chunk: string | Uint8Array, encoding?: BufferEncoding | Callback, callback?: Callback): boolean {
    if (typeof encoding === 'function') return this.write(chunk, undefined, encoding)
    writeAll(this.fd, typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk)
    if (callback) nextTick(callback)
    return true
  }

  /** `end(chunk)` does not go through `write`. */
  override _write(chunk: Buffer, _: BufferEncoding, callback: Callback): void {
    this.write(chunk, callback)
  }
}
