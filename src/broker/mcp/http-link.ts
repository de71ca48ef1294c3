import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import { HutchError } from '../../protocol/errors.js'
import { Mask } from '../mask.js'
import type { Fetch } from '../outbound/outbound.js'
import type { Link } from './link.js'
import { type Logins, needsLogin } from './logins.js'
import { bounded, excerptOf } from './responses.js'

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
  /** The latest is last. */
  readonly #sentTokens = new Set<string>()
  #mask: Mask | undefined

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
    this.#mask ??= new Mask([...this.#sentTokens, href, ...keysInUrl])
    return this.#mask.text(text)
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
    if (response.status < 400) return bounded(response, init)
    const reason = await excerptOf(bounded(response, {}))
    if (response.status === 401) {
      throw readToken
        ? new HutchError('key_refused', 'it refused the token', `Check mcp.servers.${name}.token.`)
        : needsLogin(name)
    }
    if (await this.#isSessionLost(response, url, init)) throw new SessionLost(`it answered ${response.status}`)
    throw new HutchError(
      'mcp_error',
      `it answered ${response.status}${reason && `: ${reason}`}`,
      'Check its URL and its login.',
    )
  }

  /** The specification says 404 for an unknown session. Many servers say 400, as they do of a bad call, so a ping decides. */
  async #isSessionLost({ status }: Response, url: string | URL | Request, init: RequestInit): Promise<boolean> {
    if (init.method !== 'POST' || !new Headers(init.headers).has('mcp-session-id')) return false
    if (status !== 400) return status === 404
    const { response } = await this.#send(url, {
      ...init,
      body: JSON.stringify({ jsonrpc: '2.0', id: randomUUID(), method: 'ping' }),
    })
    await response.body?.cancel()
    return [400, 404].includes(response.status)
  }

  async #send(
    url: string | URL | Request,
    init: RequestInit,
  ): Promise<{ response: Response; token: string | undefined }> {
    const { name, logins, readToken, fetch } = this.options
    // A session ends after its last turn, when the client's variables have gone.
    const token =
      init.method === 'DELETE'
        ? [...this.#sentTokens].at(-1)
        : await (readToken?.() ?? logins.token(name, this.options.url))
    if (token && !this.#sentTokens.delete(token)) this.#mask = undefined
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
