import { once } from 'node:events'
import { Duplex, type Transform } from 'node:stream'
import { onAbort } from '../../protocol/deadline.js'
import { MAX_PAYLOAD_BYTES } from '../../protocol/frames.js'
import type { Connecting } from '../../protocol/operations.js'
import type { CallContext } from '../../protocol/peer.js'

/** The host's end of one of the guest's connections. Each direction may end before the other. */
export function guestSocket({ input, send, signal }: CallContext<Connecting>): Duplex {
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

/** The first bytes that come, or none if the stream ends or `signal` aborts first. They are left to be read. */
export async function peek(socket: Duplex, signal: AbortSignal): Promise<Buffer> {
  await once(socket, 'readable', { signal }).catch(() => {})
  const bytes: Buffer | null = socket.read()
  if (bytes) socket.unshift(bytes)
  return bytes ?? Buffer.alloc(0)
}

/** Carries bytes both ways, until both have ended or either has failed. */
export function join(guest: Duplex, server: Duplex, { up, down }: { up?: Transform; down?: Transform }): void {
  guest.once('close', () => server.destroy())
  if (guest.destroyed) server.destroy()
  for (const stream of [server, up, down]) stream?.on('error', (error) => server.readableEnded || guest.destroy(error))
  server.once('close', () => guest.unpipe().resume())
  ;(up ? guest.pipe(up) : guest).pipe(server)
  ;(down ? server.pipe(down) : server).pipe(guest)
}
