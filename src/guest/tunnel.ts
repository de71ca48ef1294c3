import { once } from 'node:events'
import { connect, type Socket } from 'node:net'
import { pipeline } from 'node:stream/promises'
import { onAbort } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import type { GuestOperations } from '../protocol/operations.js'
import { bodiesOf } from '../protocol/packets.js'
import type { CallContext } from '../protocol/peer.js'

/** Fewer than the channel has streams, so that commands and files still get through. */
const MAX_CONNECTIONS = 768

const sockets = new Set<Socket>()

/** Joins a call to a TCP connection on loopback. Each direction may end before the other. */
export async function tunnel(
  port: number,
  { input, send, signal }: CallContext<GuestOperations['ports.connect']>,
): Promise<void> {
  if (sockets.size >= MAX_CONNECTIONS) {
    throw new HutchError('limit_exceeded', `A sandbox has ${MAX_CONNECTIONS} connections at most.`, 'Close some.')
  }
  // A server on "localhost" may listen on either.
  const socket = await dial('127.0.0.1', port)
    .catch(() => dial('::1', port))
    .catch(() => Promise.reject(refused(port)))
  using _ = onAbort(signal, () => socket.destroy())
  try {
    await send('open')
    // A server may answer and close without reading all that it was sent.
    const sent = pipeline(bodiesOf(input), socket).catch(() => {})
    for await (const bytes of socket.iterator({ destroyOnReturn: false })) await send('data', bytes)
    await send('end')
    await sent
  } finally {
    socket.destroy()
  }
}

async function dial(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true })
  sockets.add(socket.once('close', () => sockets.delete(socket)))
  await once(socket, 'connect')
  return socket.on('error', () => {})
}

const refused = (port: number): HutchError =>
  new HutchError('connection_refused', `Nothing listens on port ${port} in the sandbox.`, 'Start its server first.')
