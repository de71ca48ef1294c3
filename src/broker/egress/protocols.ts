import type { Duplex } from 'node:stream'
import { peek } from './guest-socket.js'
import type { Route } from './route.js'
import { startsLikeTls } from './server-name.js'

/** A client that has been silent for this long may be waiting for its server to speak. */
const SILENCE_MS = 300

/** A method and its space, or as much of that as has come. */
const HTTP_START = /^\s*([A-Z-]+( |$)|$)/

/**
 * What a connection to a host that has secrets carries: HTTP or TLS, which the broker must read, or else something that it
 * passes on to the server that it returns. No delay of the client's changes the answer.
 */
export async function whatIsSpoken(
  client: Duplex,
  route: Route,
  signal: AbortSignal,
): Promise<'http' | 'tls' | Duplex> {
  const { port } = route.destination
  if (port === 80 || port === 443) return port === 80 ? 'http' : 'tls'

  let start = await peek(client, AbortSignal.timeout(SILENCE_MS))
  let server: Duplex | undefined
  if (start.length === 0) {
    server = await route.open(signal)
    const spoke = new AbortController()
    const either = AbortSignal.any([signal, spoke.signal])
    const listenTo = (socket: Duplex): Promise<Buffer> => peek(socket, either).finally(() => spoke.abort())
    const [fromClient, fromServer] = await Promise.all([listenTo(client), listenTo(server)])
    if (fromServer.length > 0) return server
    start = fromClient
  }
  const kind = startsLikeTls(start) ? 'tls' : HTTP_START.test(start.toString('latin1', 0, 32)) ? 'http' : undefined
  if (kind) server?.destroy()
  return kind ?? server ?? route.open(signal)
}
