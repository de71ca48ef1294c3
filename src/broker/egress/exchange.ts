// One HTTP request of a guest and its response. Bodies pass as streams, and a redirect is the guest's to follow.
import {
  type Agent,
  type ClientRequest,
  type IncomingMessage,
  type OutgoingMessage,
  request,
  type ServerResponse,
} from 'node:http'
import type { Transform } from 'node:stream'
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

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade)$/i

export const MAX_HEAD_BYTES = 64 * 1024

/** It takes an empty body too. One that is cut short shows as that in HTTP. */
const gunzip = (): Transform => zlib.createGunzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH })

/** Sends a message's head now. `flushHeaders` would garble the bytes of a header that is not ASCII. */
const flushHead = (message: OutgoingMessage): unknown => message.write(Buffer.alloc(0))

const DECODERS = new Map<string, () => Transform>([
  ['gzip', gunzip],
  ['x-gzip', gunzip],
  ['deflate', zlib.createInflate],
  ['br', zlib.createBrotliDecompress],
])

export function headersOf({ rawHeaders }: IncomingMessage): Headers {
  return rawHeaders.flatMap((name, at): Headers => (at % 2 ? [] : [[name, rawHeaders[at + 1] ?? '']]))
}

const without = (headers: Headers, ...patterns: RegExp[]): Headers =>
  headers.filter(([name]) => !patterns.some((pattern) => pattern.test(name)))

/** Begins the request to the server. `onError` hears of it if that ends with no answer. */
export function send(
  incoming: IncomingMessage,
  exchange: Exchange,
  own: Headers,
  onError: (error: HutchError) => void,
): ClientRequest {
  const { route, agent, path, headers, mask } = exchange
  // What is compressed cannot be masked.
  const plain: Headers = mask
    ? [...without(headers, /^(accept-encoding|sec-websocket-extensions)$/i), ['Accept-Encoding', 'identity']]
    : headers
  // Node would send a request that has no body in chunks.
  const isFramed = incoming.headers['content-length'] || incoming.headers['transfer-encoding']
  const length =
    isFramed || /^(GET|HEAD|DELETE|OPTIONS|TRACE)$/.test(incoming.method ?? '') ? [] : [['Content-Length', '0']]
  const login = Object.entries(route.forwardProxy ? proxyLogin(route.forwardProxy) : {})
  const authority = formatPattern(route.destination).replace(/:80$/, '')
  const upstream = request({
    method: incoming.method,
    agent,
    path: route.forwardProxy ? `http://${authority}${path}` : path,
    headers: [...lengthLast(without(plain, HOP_BY_HOP)), ...length, ...own, ...login].flat(),
    maxHeaderSize: MAX_HEAD_BYTES,
    // As forgiving as the guest's own client would be. The response is written anew, so nothing can be smuggled in it.
    insecureHTTPParser: true,
  })
  const fail = (cause: unknown): void =>
    onError(cause instanceof HutchError ? cause : failure(route.destination, cause))
  const onClose = (): void => fail(new Error('it hung up with no answer'))
  const onAnswer = (): unknown => upstream.off('close', onClose)
  return upstream.on('error', fail).on('close', onClose).on('response', onAnswer)
}

/** Once Node has seen a length, it garbles a Content-Disposition that is not ASCII. */
function lengthLast(headers: Headers): Headers {
  const length = headers.find(([name]) => /^content-length$/i.test(name))
  return [...without(headers, /^content-length$/i), ...(length ? [length] : [])]
}

export function forward(incoming: IncomingMessage, outgoing: ServerResponse, exchange: Exchange): Promise<void> {
  return new Promise((resolve, reject) => {
    let answer: IncomingMessage | undefined
    // What a server sends after a whole response does that no harm.
    const upstream = send(
      incoming,
      exchange,
      [['Connection', 'keep-alive']],
      (error) => answer?.complete || reject(error),
    )
    upstream.on('response', (response) => {
      answer = response
      respond(incoming, response, outgoing, exchange.mask).then(resolve, reject)
    })
    if (incoming.headers.expect) flushHead(upstream.on('continue', () => outgoing.writeContinue()))
    outgoing.once('close', () => outgoing.writableFinished || upstream.destroy())
    // A server may answer without reading all of the request.
    incoming.pipe(upstream.once('close', () => incoming.unpipe().resume()))
  })
}

export async function respond(
  { method }: IncomingMessage,
  response: IncomingMessage,
  outgoing: ServerResponse,
  mask: Mask | undefined,
): Promise<void> {
  const { statusCode = 502, statusMessage = '', headers: given } = response
  const hasBody = method !== 'HEAD' && ![204, 304].includes(statusCode) && given['content-length'] !== '0'
  const encodings = `${given['content-encoding'] ?? ''},${given['transfer-encoding'] ?? ''}`
  const decoders = mask && hasBody ? decodersFor(encodings) : []
  const stale = [
    /^transfer-encoding$/i,
    ...(decoders.length > 0 ? [/^content-encoding$/i] : []),
    ...(decoders.length > 0 || given['transfer-encoding'] ? [/^content-length$/i] : []),
  ]
  const hide = (text: string): string => mask?.text(text, 'latin1') ?? text
  const headers = lengthLast(without(headersOf(response), HOP_BY_HOP, ...stale))
  outgoing.sendDate = false
  outgoing.writeHead(statusCode, hide(statusMessage), headers.flat().map(hide))
  if (hasBody) flushHead(outgoing)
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
