import * as http from 'node:http'
import * as https from 'node:https'
import { isIPv6 } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { abortError, HutchError, httpStatusOf } from '../../protocol/errors.js'
import { isLoopbackHost } from '../../protocol/hosts.js'
import { addressOf, openPort, readTls, UNENCRYPTED } from '../../protocol/listening.js'
import type { ToolkitOptions } from '../../sdk/toolkit/options.js'
import { type Allowed, forVisitor, keyIn, patienceOn, requireOwnSite, withheldOn } from './admission.js'
import { HttpSessions } from './sessions.js'

const PATH = '/mcp'
const MAX_CONNECTIONS = 8192
const KEY_CHECK_MS = 2000

/** JSON-RPC's code for an error that the server defines. */
const SERVER_ERROR = -32_000

export interface HttpOptions {
  host: string
  port: number
  /** Paths of PEM files. */
  tls: { cert: string; key: string } | undefined
  /** By which clients reach it, besides `host` and any address. */
  publicNames: string[]
  allowed: Allowed
  idleMs: number | undefined
  onListening(url: string): void
}

/** Serves Streamable HTTP until `signal` aborts. Each caller has the rights of its own key, and none of this program's. */
export async function serveHttp(tools: ToolkitOptions, options: HttpOptions, signal: AbortSignal): Promise<void> {
  const { host, publicNames, allowed, idleMs } = options
  const address = await addressOf(host)
  const tls = options.tls && readTls(options.tls)
  if (!isLoopbackHost(address) && !tls) tools.onProgress?.(UNENCRYPTED)
  const withheld = withheldOn(address, publicNames, allowed)
  const sessions = new HttpSessions(tools, withheld, patienceOn(address, publicNames, idleMs))

  async function handle(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    requireOwnSite(request.headers, [host, ...publicNames])
    if (request.url?.replace(/\/?(\?.*)?$/, '') !== PATH)
      throw new HutchError('not_found', 'There is nothing at this path.', `The server is at ${PATH}.`)
    const key = keyIn(request.headers)
    const info = await sessions.identify(key).catch(forVisitor)
    if (signal.aborted) throw abortError(signal)
    const id = request.headers['mcp-session-id']
    await (id === undefined ? sessions.begin(key, info) : sessions.find(`${id}`, key)).handle(request, response)
  }

  const server = tls ? https.createServer(tls) : http.createServer()
  server.maxConnections = MAX_CONNECTIONS
  server.keepAliveTimeout = 65_000
  server.on('request', (request, response) => handle(request, response).catch((error) => refuse(response, error)))
  const port = await openPort(server, address, options.port)
  options.onListening(`${tls ? 'https' : 'http'}://${isIPv6(address) ? `[${address}]` : address}:${port}${PATH}`)

  while (!signal.aborted)
    await sleep(KEY_CHECK_MS, undefined, { signal }).then(
      () => sessions.checkKeys(),
      () => {},
    )
  server.close()
  await sessions.close()
  server.closeAllConnections()
}

function refuse(response: http.ServerResponse, thrown: unknown): void {
  if (response.headersSent) return void response.destroy()
  const { code, message, hint } = HutchError.from(thrown)
  response.writeHead(httpStatusOf(code), {
    'content-type': 'application/json',
    ...(code === 'unauthorized' && { 'www-authenticate': 'Bearer realm="hutch"' }),
  })
  const error = { code: SERVER_ERROR, message: `${message} ${hint}`, data: { code } }
  response.end(JSON.stringify({ jsonrpc: '2.0', id: null, error }))
}
