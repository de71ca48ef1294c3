import { once } from 'node:events'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import type { Offering } from '../../protocol/offers.js'
import type { PortLink } from '../../protocol/sandbox-api.js'
import { PORT_TOKEN_PARAMETER } from '../../protocol/sandbox-names.js'
import type { Link } from './link.js'

const LOOPBACK = '127.0.0.1'

/** `using` closes it. */
export interface Forwarding extends Disposable {
  /** On this machine's loopback. */
  port: number
  close(): void
}

export interface ForwardOptions {
  /** Default: any that is free. */
  localPort?: number
  /** A connection could not be carried, and was closed. */
  onError?(error: HutchError): void
}

export async function getUrl(link: Link, guestPort: number, path: string): Promise<string> {
  const client = link.client()
  const { host, port, tls, token } = await client.json<PortLink>('POST', `/sandboxes/${link.id}/urls`, {
    json: { port: guestPort },
  })
  const url = new URL(
    `${tls ? 'https' : 'http'}://${host ?? client.remote?.hostname ?? LOOPBACK}:${port}/${path.replace(/^\//, '')}`,
  )
  url.search += `${url.search && '&'}${PORT_TOKEN_PARAMETER}=${token}`
  return url.href
}

export async function forward(
  link: Link,
  port: number,
  { localPort = 0, onError }: ForwardOptions,
): Promise<Forwarding> {
  for (const number of [port, localPort || 1]) {
    if (Number.isInteger(number) && number >= 1 && number <= 65_535) continue
    throw new HutchError('invalid_argument', `${number} is not a port.`, 'Give a whole number from 1 to 65535.')
  }
  // The daemon would refuse each connection, where nobody may be looking.
  const { capabilities } = await link.client().json<Offering>('GET', `/sandboxes/${link.id}/capabilities`)
  if (!capabilities.includes('ports')) {
    const hint = `It has ${capabilities.join(', ') || 'none'}.`
    throw new HutchError('permission_denied', 'The sandbox lacks the capability "ports", which forwarding needs.', hint)
  }
  const sockets = new Set<Socket>()
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    sockets.add(socket.on('error', () => {}).once('close', () => sockets.delete(socket)))
    carry(link, port, socket).catch((error) => {
      if (!socket.destroyed) onError?.(HutchError.from(error))
      socket.destroy()
    })
  })
  await once(server.listen(localPort, LOOPBACK), 'listening').catch((error) => {
    const code = errnoOf(error) === 'EADDRINUSE' ? 'busy' : 'permission_denied'
    throw new HutchError(code, `Port ${localPort} of this machine is in use, or not yours to open.`, 'Choose another.')
  })
  const close = (): void => {
    server.close()
    for (const socket of sockets) socket.destroy()
  }
  return { port: (server.address() as AddressInfo).port, close, [Symbol.dispose]: close }
}

async function carry(link: Link, port: number, socket: Socket): Promise<void> {
  const closed = new AbortController()
  // A socket that ends in order closes while its last bytes are still on their way.
  socket.once('close', () => !(socket.readableEnded && socket.writableFinished) && closed.abort())
  const options = { bytes: socket.iterator({ destroyOnReturn: false }), signal: closed.signal }
  const reply = await link.open('ports.connect', { port }, options)
  await reply.consume(async (head, body) => {
    if (head === 'end') socket.end()
    else if (head === 'data' && !socket.write(body)) await once(socket, 'drain', closed)
  })
  socket.destroySoon()
}
