// One HTTP request of a guest and its response. Bodies pass as streams, and a redirect is the guest's to follow.
import { type Agent, type ClientRequest, type IncomingMessage, request, type ServerResponse } from 'node:http'
import type { Duplex, Transform } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import * as zlib from 'node:zlib'
import { HutchError } from '../../protocol/errors.js'
import { formatPattern } from '../../protocol/hosts.js'
import type { Mask } from '../mask.js'
import { proxyLogin } from '../outbound/proxies.js'
import { failure, type Route } from './route.js'
import type { Headers } from './secrets.js'

/** A request that has been allowed, and is ready to go. */
export interface Exchange {
  route: Route
  agent: Agent
  path: string
  headers: Headers
  /** For a host that has secrets. */
  mask: Mask | undefined
}

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade|expect)$/i

const DECODERS = new Map<string, () => Transform>([
  ['gzip', zlib.createGunzip],
  ['x-gzip', zlib.createGunzip],
  ['deflate', zlib.createInflate],
  ['br', zlib.createBrotliDecompress],
])

export function headersOf({ rawHeaders }: IncomingMessage): Headers {
  return rawHeaders.flatMap((name, at): Headers => (at % 2 ? [] : [[name, rawHeaders[at + 1] ?? '']]))
}

const without = (headers: Headers, ...patterns: RegExp[]): Headers =>
  headers.filter(([name]) => !patterns.some((pattern) => pattern.test(name)))

function send({ method }: IncomingMessage, exchange: Exchange, own: Headers = []): ClientRequest {
  const { route, agent, path, headers, mask } = exchange
  // What is compressed cannot be masked.
  const plain: Headers = mask
    ? [...without(headers, /^(accept-encoding|sec-websocket-extensions)$/i), ['Accept-Encoding', 'identity']]
    : headers
  const login = Object.entries(route.forwardProxy ? proxyLogin(route.forwardProxy) : {})
  const authority = formatPattern(route.destination).replace(/:80$/, '')
  return request({
    method,
    agent,
    path: route.forwardProxy ? `http://${authority}${path}` : path,
    headers: [...without(plain, HOP_BY_HOP), ...own, ...login].flat(),
  })
}

export function forward(incoming: IncomingMessage, outgoing: ServerResponse, exchange: Exchange): Promise<void> {
  return new Promise((resolve, reject) => {
    const upstream = send(incoming, exchange, [['Connection', 'keep-alive']])
    upstream.on('error', (error) =>
      reject(error instanceof HutchError ? error : failure(exchange.route.destination, error)),
    )
    upstream.on('response', (response) => respond(incoming, response, outgoing, exchange.mask).then(resolve, reject))
    outgoing.once('close', () => outgoing.writableFinished || upstream.destroy())
    // A server may answer without reading all of the request.
    incoming.pipe(upstream.once('close', () => incoming.unpipe().resume()))
  })
}

async function respond(
  { method }: IncomingMessage,
  response: IncomingMessage,
  outgoing: ServerResponse,
  mask: Mask | undefined,
): Promise<void> {
  const { statusCode = 502, statusMessage = '', headers: given } = response
  const hasBody = method !== 'HEAD' && ![204, 304].includes(statusCode) && given['content-length'] !== '0'
  const decoders =
    mask && hasBody ? decodersFor(`${given['content-encoding'] ?? ''},${given['transfer-encoding'] ?? ''}`) : []
  const stale = decoders.length > 0 ? /^(transfer-encoding|content-(encoding|length))$/i : /^transfer-encoding$/i
  const hide = (text: string): string => mask?.text(text, 'latin1') ?? text
  outgoing.sendDate = false
  outgoing.writeHead(statusCode, hide(statusMessage), without(headersOf(response), HOP_BY_HOP, stale).flat().map(hide))
  outgoing.flushHeaders()
  await pipeline([response, ...decoders, ...(mask ? [mask.stream()] : []), outgoing])
}

function decodersFor(encodings: string): Transform[] {
  const names = encodings.toLowerCase().match(/[^\s,]+/g) ?? []
  return names
    .filter((name) => !['identity', 'chunked'].includes(name))
    .reverse()
    .map((name) => {
      const decoder = DECODERS.get(name)?.()
      if (decoder) return decoder
      const message = 'The response is in an encoding that Hutch cannot search for secrets.'
      throw new HutchError('connection_refused', message, 'Its server must honour "Accept-Encoding: identity".')
    })
}

/** For a WebSocket, or any other change of protocol. */
export function upgrade(incoming: IncomingMessage, socket: Duplex, exchange: Exchange): Promise<void> {
  const { mask, route } = exchange
  const writeHead = (response: IncomingMessage, headers: Headers): void => {
    const lines = [
      `HTTP/1.1 ${response.statusCode} ${response.statusMessage}`,
      ...headers.map((pair) => pair.join(': ')),
    ]
    const head = `${lines.join('\r\n')}\r\n\r\n`
    socket.write(mask?.text(head, 'latin1') ?? head, 'latin1')
  }
  return new Promise((resolve, reject) => {
    const upstream = send(incoming, exchange, [
      ['Connection', 'Upgrade'],
      ['Upgrade', incoming.headers.upgrade ?? ''],
    ])
    upstream.on('error', (error) => reject(error instanceof HutchError ? error : failure(route.destination, error)))
    upstream.on('upgrade', (response, server, head) => {
      writeHead(response, headersOf(response))
      server.unshift(head)
      resolve(join(socket, server, { down: mask?.stream() }))
    })
    // The server has declined. Its status says enough.
    upstream.on('response', (response) => {
      const headers = without(headersOf(response), HOP_BY_HOP, /^(transfer-encoding|content-(encoding|length))$/i)
      writeHead(response.destroy(), [...headers, ['Content-Length', '0'], ['Connection', 'close']])
      socket.end(resolve)
    })
    socket.once('close', () => upstream.destroy())
    upstream.end()
  })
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
