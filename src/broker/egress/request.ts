// One HTTP request of the host's own, on a route that has been checked.
import { once } from 'node:events'
import { type IncomingMessage, request } from 'node:http'
import { abortError } from '../../protocol/errors.js'
import { proxyLogin } from '../outbound/proxies.js'
import { type Carriage, failure, type Route } from './route.js'

const SILENCE_MS = 120_000

export const carriageOf = (url: URL): Carriage => (url.protocol === 'https:' ? 'bytes' : 'http')

/** With a body it is a POST. The connection closes with the response. */
export async function requestOn(
  { destination, open, forwardProxy }: Route,
  url: URL,
  { headers, body }: { headers: Record<string, string>; body?: string },
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const socket = await open(signal, { tls: url.protocol === 'https:' })
  socket.setTimeout(SILENCE_MS, () => socket.destroy(new Error('it has gone silent')))
  const asking = request({
    method: body === undefined ? 'GET' : 'POST',
    path: `${forwardProxy ? url.origin : ''}${url.pathname}${url.search}`,
    headers: { host: url.host, 'user-agent': 'hutch', ...headers, ...(forwardProxy && proxyLogin(forwardProxy)) },
    createConnection: () => socket,
    signal,
  }).on('error', () => {})
  try {
    const [response] = await once(asking.end(body), 'response')
    return response.once('close', () => socket.destroy())
  } catch (error) {
    socket.destroy()
    throw signal.aborted ? abortError(signal) : failure(destination, error)
  }
}
