import { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import { HutchError } from '../../protocol/errors.js'
import { Mask } from '../mask.js'
import { reasonOf } from '../outbound/causes.js'
import type { Fetch } from '../outbound/outbound.js'
import { type Link, MAX_MESSAGE_BYTES } from './link.js'
import { type Logins, needsLogin } from './logins.js'

export interface HttpOptions {
  name: string
  url: string
  fetch: Fetch
  logins: Logins
  /** Gives a fixed token. Without it, the server's login is used if there is one. */
  readToken: (() => Promise<string>) | undefined
}

/** The server has forgotten the session, as it does when it restarts. */
class SessionLost extends Error {}

/** Streamable HTTP, from the host. */
export class HttpLink implements Link {
  readonly startMs = 15_000
  readonly #sentTokens = new Set<string>()

  constructor(private readonly options: HttpOptions) {}

  async open(): Promise<Transport> {
    const { StreamableHTTPClientTransport } = await import('@modelcontextprotocol/sdk/client/streamableHttp.js')
    const transport = new StreamableHTTPClientTransport(new URL(this.options.url), { fetch: this.#fetch })
    const close = transport.close.bind(transport)
    // A server keeps a session until it is told that it is over.
    transport.close = () =>
      Promise.race([transport.terminateSession().catch(() => {}), sleep(2000, undefined, { ref: false })]).then(close)
    return transport
  }

  isStale(error: unknown): boolean {
    return error instanceof SessionLost
  }

  redact(text: string): string {
    const { href, search, pathname } = new URL(this.options.url)
    // Some servers take their key in the URL.
    const keysInUrl = `${pathname}${search}`.match(/[\w.~%-]{20,}/g) ?? []
    return new Mask([...this.#sentTokens, href, ...keysInUrl]).text(text)
  }

  readonly #fetch: Fetch = async (url, init = {}) => {
    const { name, logins, readToken } = this.options
    const headers = new Headers(init.headers)
    // Tools are listed anew at each turn, so nothing is gained by listening between requests.
    if (init.method === 'GET' && !headers.has('last-event-id')) return new Response(null, { status: 405 })

    let { response, token } = await this.#send(url, init)
    if (response.status === 401 && token && !readToken) {
      await response.body?.cancel()
      await logins.refresh(name, token)
      ;({ response, token } = await this.#send(url, init))
    }
    // The specification says 404 for an unknown session. Many servers say 400.
    const isSessionLost = [400, 404].includes(response.status) && headers.has('mcp-session-id')
    if (response.status !== 401 && !isSessionLost) return bounded(response, init)
    await response.body?.cancel()
    if (isSessionLost) throw new SessionLost(`it answered ${response.status}`)
    throw readToken
      ? new HutchError('key_refused', 'it refused the token', `Check mcp.servers.${name}.token.`)
      : needsLogin(name)
  }

  async #send(
    url: string | URL | Request,
    init: RequestInit,
  ): Promise<{ response: Response; token: string | undefined }> {
    const { name, logins, readToken, fetch } = this.options
    const token = await (readToken?.() ?? logins.token(name, this.options.url))
    if (token) this.#sentTokens.add(token)
    if (token && !/^[ -~]+$/.test(token))
      throw new HutchError('key_refused', 'its token is not ASCII', 'Copy it again.')
    // On a connection that was kept, a server that has just gone could not be told from one that failed halfway.
    const own = { connection: 'close', ...(token && { authorization: `Bearer ${token}` }) }
    return {
      response: await fetch(url, { ...init, headers: { ...Object.fromEntries(new Headers(init.headers)), ...own } }),
      token,
    }
  }
}

/** Limits a response. If its events break off, the request gets an error, for which it would otherwise wait in vain. */
function bounded(response: Response, { body: request }: RequestInit): Response {
  const { body, headers } = response
  if (!body) return response
  const id: unknown = typeof request === 'string' ? JSON.parse(request).id : undefined
  async function* chunks(source: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let bytes = 0
    try {
      for await (const chunk of source) {
        bytes += chunk.length
        if (bytes > MAX_MESSAGE_BYTES)
          throw new HutchError('limit_exceeded', 'its answer is over 16 MiB', 'Ask for less.')
        yield chunk
      }
    } catch (cause) {
      if (id === undefined || !headers.get('content-type')?.includes('event-stream')) throw cause
      const error = { code: BROKEN_OFF, message: `its answer broke off (${reasonOf(cause)})` }
      yield Buffer.from(`\n\ndata: ${JSON.stringify({ jsonrpc: '2.0', id, error })}\n\n`)
    }
  }
  return new Response(Readable.toWeb(Readable.from(chunks(body))) as ReadableStream, response)
}

/** The SDK's code for a connection that has closed. */
const BROKEN_OFF = -32_000
