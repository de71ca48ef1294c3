import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { request } from 'node:http'
import * as net from 'node:net'
import * as tls from 'node:tls'
import type { Dispatcher, RequestInit } from 'undici'
import { HutchError } from '../../protocol/errors.js'
import type { Environment } from '../../protocol/home.js'
import { type Destination, destinationOf, formatPattern } from '../../protocol/hosts.js'
import { proxyFor, proxyLogin } from './proxies.js'
import { extraAuthorities } from './trust.js'

export type Fetch = (url: string | URL | Request, init?: globalThis.RequestInit) => Promise<Response>

/** How the daemon reaches anything at all: through the host's proxy, and trusting what the host trusts. */
export class Outbound {
  readonly #dispatchers = new Map<string, Dispatcher>()
  #extras: string[] | undefined
  #context: tls.SecureContext | undefined

  constructor(private readonly env: Environment) {}

  get extraAuthorities(): string[] {
    this.#extras ??= extraAuthorities(this.env)
    return this.#extras
  }

  proxyFor(destination: Destination, scheme: 'http' | 'https'): URL | undefined {
    return proxyFor(destination, scheme, this.env)
  }

  async resolve(host: string): Promise<string[]> {
    return (await lookup(host, { all: true })).map(({ address }) => address)
  }

  /** Connects to one of `addresses`, and looks nothing up. */
  dial(addresses: string[], port: number, signal: AbortSignal): Promise<net.Socket> {
    const all = addresses.map((address) => ({ address, family: net.isIP(address) }))
    const options = { host: 'checked.invalid', port, allowHalfOpen: true, noDelay: true, autoSelectFamily: true }
    const socket = net.connect({ ...options, lookup: (_, __, done) => process.nextTick(done, null, all) })
    return ready(socket, 'connect', signal)
  }

  async dialProxy(proxy: URL, signal: AbortSignal): Promise<net.Socket> {
    const { host, port } = destinationOf(proxy) as Destination
    const socket = await this.dial(await this.resolve(host), port, signal)
    return proxy.protocol === 'https:' ? this.secure(socket, host, signal) : socket
  }

  /** Has a proxy connect to the destination. */
  async tunnel(proxy: URL, destination: Destination, signal: AbortSignal): Promise<net.Socket> {
    const socket = await this.dialProxy(proxy, signal)
    const path = formatPattern(destination)
    const headers = { host: path, ...proxyLogin(proxy) }
    const asking = request({ method: 'CONNECT', path, headers, createConnection: () => socket }).on('error', () => {})
    try {
      const [{ statusCode }, , head] = await once(asking.end(), 'connect', { signal })
      if (statusCode !== 200) {
        throw new HutchError('connection_refused', `the host's proxy answered ${statusCode}`, 'Check its rules.')
      }
      socket.pause().unshift(head)
      return socket
    } catch (error) {
      socket.destroy()
      throw error
    }
  }

  /** Resolves when the other end has proved to be `host`. */
  secure(socket: net.Socket, host: string, signal: AbortSignal): Promise<net.Socket> {
    const name = net.isIP(host) ? {} : { servername: host }
    return ready(tls.connect({ socket, host, ...name, secureContext: this.#secureContext }), 'secureConnect', signal)
  }

  /** It never follows a redirect, which could carry a key to wherever that points. */
  readonly fetch: Fetch = async (url, init) => {
    const { Agent, ProxyAgent, fetch } = await import('undici')
    const target = new URL(url instanceof Request ? url.url : url)
    const destination = destinationOf(target)
    const isSecure = target.protocol === 'https:'
    const proxy = destination && this.proxyFor(destination, isSecure ? 'https' : 'http')
    // Loading the authorities takes 50 ms, which a server on plain HTTP need not wait for.
    const key = `${isSecure} ${proxy}`
    if (!this.#dispatchers.has(key)) {
      const connect = isSecure || proxy?.protocol === 'https:' ? { secureContext: this.#secureContext } : {}
      const viaProxy = { uri: `${proxy}`, requestTls: connect, proxyTls: connect, proxyTunnel: isSecure }
      this.#dispatchers.set(key, proxy ? new ProxyAgent(viaProxy) : new Agent({ connect }))
    }
    const dispatcher = this.#dispatchers.get(key)
    const { body, status, statusText, headers } = await fetch(target, {
      ...(init as RequestInit),
      redirect: 'manual',
      dispatcher,
    })
    // Libraries tell a response by its class, and undici has its own.
    return new Response(body as ReadableStream | null, { status, statusText, headers: [...headers] })
  }

  get #secureContext(): tls.SecureContext {
    this.#context ??= tls.createSecureContext({ ca: [...tls.rootCertificates, ...this.extraAuthorities] })
    return this.#context
  }
}

async function ready(socket: net.Socket, event: string, signal: AbortSignal): Promise<net.Socket> {
  try {
    await once(
      socket.on('error', () => {}),
      event,
      { signal },
    )
    return socket
  } catch (error) {
    socket.destroy()
    throw error
  }
}
