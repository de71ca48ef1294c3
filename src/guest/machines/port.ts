import { constants, openSync, readdirSync, readvSync, writeSync } from 'node:fs'
import { Duplex } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { WORTH_A_WRITE_BYTES } from '../../protocol/frames.js'
import { waitUntil, withoutBlocking } from '../linux.js'

const PAGE_BYTES = 4096
const READ_BYTES = 512 * 1024

/**
 * The virtio-serial port as a stream. The driver hands over one page for each read, so one readv asks for many. A worker
 * thread is only used to wait.
 */
export async function openPort({ endsWithHost }: { endsWithHost(): boolean }): Promise<Duplex> {
  const fd = openSync(await findPort(), constants.O_RDWR | constants.O_NONBLOCK)
  const scratch = Buffer.allocUnsafeSlow(READ_BYTES)
  const pages = Array.from({ length: READ_BYTES / PAGE_BYTES }, (_, n) =>
    scratch.subarray(n * PAGE_BYTES, (n + 1) * PAGE_BYTES),
  )

  /** A read stops at a page that is not full, so the next begins at the next page and is then moved up. */
  function readAll(): number {
    let length = 0
    for (let count = 1; count > 0 && length <= READ_BYTES - PAGE_BYTES; length += count) {
      const first = Math.ceil(length / PAGE_BYTES)
      // Most reads are of a few bytes, and readv takes time for each page that it is offered.
      const offered = pages.slice(first, length < PAGE_BYTES ? first + 1 : undefined)
      count = withoutBlocking(() => readvSync(fd, offered))
      if (first * PAGE_BYTES > length) scratch.copyWithin(length, first * PAGE_BYTES, first * PAGE_BYTES + count)
    }
    return length
  }

  async function read(): Promise<Buffer | null> {
    for (;;) {
      await waitUntil(fd, 'readable')
      const length = readAll()
      if (length > 0) return Buffer.from(scratch.subarray(0, length))
      // No host is connected, which poll reports at once and for ever.
      if (endsWithHost()) return null
      await sleep(10)
    }
  }

  async function write(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length; ) {
      const count = withoutBlocking(() => writeSync(fd, bytes, at))
      if (count === 0) await waitUntil(fd, 'writable')
      at += count
    }
  }

  async function writeAll(parts: Buffer[]): Promise<void> {
    const areSmall = parts.length > 1 && parts.every(({ length }) => length < WORTH_A_WRITE_BYTES)
    for (const bytes of areSmall ? [Buffer.concat(parts)] : parts) await write(bytes)
  }

  return new Duplex({
    highWaterMark: READ_BYTES,
    read() {
      read().then(
        (bytes) => this.push(bytes),
        (error) => this.destroy(error),
      )
    },
    writev(chunks, done) {
      writeAll(chunks.map(({ chunk }) => chunk)).then(() => done(), done)
    },
  })
}

async function findPort(): Promise<string> {
  for (;;) {
    const name = readdirSync('/dev').find((name) => name.startsWith('vport'))
    if (name) return `/dev/${name}`
    await sleep(10)
  }
}
