import { constants, openSync, readdirSync, readSync, writeSync } from 'node:fs'
import { Duplex } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { waitUntil, withoutBlocking } from '../linux.js'

const READ_BYTES = 256 * 1024

/**
 * The virtio-serial port as a stream. The driver hands over one page for each read, so reads are batched on the main
 * thread, and a worker thread is only used to wait.
 */
export async function openPort({ endsWithHost }: { endsWithHost(): boolean }): Promise<Duplex> {
  const fd = openSync(await findPort(), constants.O_RDWR | constants.O_NONBLOCK)
  const scratch = Buffer.allocUnsafeSlow(READ_BYTES)

  async function read(): Promise<Buffer | null> {
    for (;;) {
      await waitUntil(fd, 'readable')
      let length = 0
      for (let count = 1; count > 0 && length < READ_BYTES; length += count) {
        count = withoutBlocking(() => readSync(fd, scratch, length, READ_BYTES - length, null))
      }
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

  return new Duplex({
    highWaterMark: READ_BYTES,
    read() {
      read().then(
        (bytes) => this.push(bytes),
        (error) => this.destroy(error),
      )
    },
    writev(chunks, done) {
      write(Buffer.concat(chunks.map(({ chunk }) => chunk))).then(() => done(), done)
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
