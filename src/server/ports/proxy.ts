// HTTP and WebSocket, from a listener of the daemon's to a server in the guest.
import { request as forward, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http'
import { type Duplex, pipeline } from 'node:stream'
import { HutchError, httpStatusOf } from '../../protocol/errors.js'
import { type Admitted, admit, isNavigation, isTokenCookie, type Link, withToken } from './token.js'

export type Dial = (signal: AbortSignal) => Promise<Duplex>

const HOP_BY_HOP = ['connection', 'keep-alive', 'proxy-connection', 'proxy-authorization', 'te', 'upgrade', 'expect']

const NO_TOKEN = new HutchError(
  'unauthorized',
  'This address needs its token.',
  'Use the whole URL that getUrl gave, or send its hutch_token as the header X-Hutch-Token.',
)

export async function proxyRequest(
  request: IncomingMessage,
  response: ServerResponse,
  link: Link,
  dial: Dial,
): Promise<void> {
  const fail = (error: HutchError): unknown => {
    if (response.headersSent) return response.destroy()
    return response
      .writeHead(httpStatusOf(error.code), { 'content-type': 'text/plain; charset=utf-8' })
      .end(textOf(error))
  }
  const admitted = admit(request, link)
  if (!admitted) return void fail(NO_TOKEN)
  const { url: path, headers, setCookie } = admitted
  if (setCookie && request.method === 'GET' && isNavigation(headers)) {
    // Takes the token out of the address bar, where the page could read it.
    response.writeHead(302, { location: path.replace(/^[/\\]+/, '/'), 'set-cookie': setCookie }).end()
    return
  }

  const gone = new AbortController()
  response.once('close', () => gone.abort())
  try {
    const connection = await dial(gone.signal)
    const outgoing = forward({
      createConnection: () => connection,
      method: request.method,
      path,
      headers: endToEnd(headers),
    })
    outgoing.on('error', (error) => fail(badReply(error)))
    outgoing.on('response', (reply) => {
      try {
        const cookies = [
          ...(reply.headers['set-cookie'] ?? []).filter((pair) => !isTokenCookie(pair)),
          setCookie ?? [],
        ].flat()
        const { 'transfer-encoding': _, ...replyHeaders } = endToEnd(reply.headers)
        if (setCookie && replyHeaders.location)
          replyHeaders.location = withToken(replyHeaders.location, headers.host, link)
        response.writeHead(reply.statusCode ?? 502, { ...replyHeaders, 'set-cookie': cookies }).flushHeaders()
        pipeline(reply, response, () => {})
      } catch (error) {
        fail(badReply(error))
      }
    })
    request.pipe(outgoing)
  } catch (error) {
    fail(HutchError.from(error))
  }
}

/** After its first request, an upgraded connection is bytes both ways. */
export async function proxyUpgrade(
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
  link: Link,
  dial: Dial,
): Promise<void> {
  const gone = new AbortController()
  socket.on('error', () => {}).once('close', () => gone.abort())
  try {
    const admitted = admit(request, link)
    if (!admitted) throw NO_TOKEN
    const connection = await dial(gone.signal)
    connection.write(Buffer.concat([encodeHead(request.method, admitted), head]))
    pipeline(socket, connection, socket, () => {})
  } catch (thrown) {
    const error = HutchError.from(thrown)
    const status = httpStatusOf(error.code)
    socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n${textOf(error)}`, () =>
      socket.destroy(),
    )
  }
}

function encodeHead(method: string | undefined, { url, headers }: Admitted): Buffer {
  const lines = Object.entries(headers).flatMap(([name, values]) => [values].flat().map((value) => `${name}: ${value}`))
  return Buffer.from([`${method} ${url} HTTP/1.1`, ...lines, '', ''].join('\r\n'), 'latin1')
}

const endToEnd = (headers: IncomingMessage['headers']): IncomingMessage['headers'] =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.includes(name)))

const textOf = ({ message, hint }: HutchError): string => `${message}\n${hint}\n`

const badReply = (error: unknown): HutchError =>
  new HutchError(
    'connection_refused',
    `The server gave no HTTP reply: ${HutchError.from(error).message}`,
    'See its log.',
  )
