import { once } from 'node:events'
import { Duplex } from 'node:stream'
import { onAbort } from '../../protocol/deadline.js'
import { MAX_PAYLOAD_BYTES } from '../../protocol/frames.js'
import type { EgressOperations } from '../../protocol/operations.js'
import type { CallContext } from '../../protocol/peer.js'

/** The host's end of one of the guest's connections. Each direction may end before the other. */
export function guestSocket({ input, send, signal }: CallContext<EgressOperations['egress.connect']>): Duplex {
  const packets = input[Symbol.asyncIterator]()
  async function sendAll(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length; at += MAX_PAYLOAD_BYTES)
      await send('data', bytes.subarray(at, at + MAX_PAYLOAD_BYTES))
  }
  const socket: Duplex = new Duplex({
    // What piles up while the guest is busy goes as one packet, which costs it no more than a small one.
    writableHighWaterMark: MAX_PAYLOAD_BYTES,
    read() {
      packets.next().then(
        ({ done, value }) => socket.push(done ? null : value.body),
        (error) => socket.destroy(error),
      )
    },
    writev(chunks, done) {
      sendAll(Buffer.concat(chunks.map(({ chunk }) => chunk))).then(() => done(), done)
    },
    final(done) {
      send('end').then(() => done(), done)
    },
  })
  onAbort(signal, (error) => socket.destroy(error))
  return socket.on('error', () => {})
}

/** The first bytes that a client sends, if it sends any within `ms`. They are left to be read. */
export async function peek(socket: Duplex, ms: number): Promise<Buffer> {
  await once(socket, 'readable', { signal: AbortSignal.timeout(ms) }).catch(() => {})
  const bytes: Buffer | null = socket.read()
  if (bytes) socket.unshift(bytes)
  return bytes ?? Buffer.alloc(0)
}
