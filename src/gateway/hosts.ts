// Requests that have no key, and say by their host or a header where they go: those into a sandbox.
import type { IncomingMessage } from 'node:http'
import { PROBE_HEADER, URL_PORTS } from '../protocol/cluster-api.js'
import { addressAt } from '../server/e2b/address.js'
import { down, type Peer } from './peer.js'
import { firstToKnow, type Gateway } from './routes/visit.js'

export interface Destination {
  peer: Peer
  port?: number
}

export const linkHostOf = ({ prefix }: Peer, port: number): string => `link-${port}-${prefix}`

/** Nothing for a request to the API. */
export async function destinationOf(
  { cluster, domain }: Gateway,
  request: IncomingMessage,
): Promise<Destination | undefined> {
  const { url = '', method = 'GET', headers } = request
  const peerOf = async (id: string): Promise<Peer> => (await cluster.peerOf(id)) ?? cluster.any

  const [, port, worker = ''] = /^link-(\d{5})-([\da-f]{3})\./i.exec(headers.host ?? '') ?? []
  if (Number(port) >= URL_PORTS[0] && Number(port) <= URL_PORTS[1])
    return { peer: await peerOf(worker), port: Number(port) }

  const address = addressAt(headers, domain)
  if (address) {
    // The worker need not know the domain.
    Object.assign(headers, { 'e2b-sandbox-id': address.id, 'e2b-sandbox-port': `${address.port}` })
    return { peer: await peerOf(address.id) }
  }

  const [, token] = /^\/templates\/uploads\/(\w+)/.exec(url) ?? []
  if (token) return { peer: await peerOf(token) }

  if (!/^\/files(\?|$)/.test(url)) return undefined
  // A signed URL names no sandbox, and its body can be sent only once.
  const probe = (peer: Peer): Promise<IncomingMessage> =>
    peer.open({ method, path: url, headers: { [PROBE_HEADER]: '1' } })
  const [peer, reply] = await firstToKnow(cluster.up, probe, 401)
  reply.resume()
  const absent = cluster.all.find(({ isUp }) => !isUp)
  if (reply.statusCode === 401 && absent) throw down(absent.name)
  return { peer }
}
