import { setMaxListeners } from 'node:events'
import { Agent, createServer, type IncomingMessage } from 'node:http'
import { isIP } from 'node:net'
import type { Duplex } from 'node:stream'
import { TLSSocket } from 'node:tls'
import { onAbort } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { canonicalHost, type Destination, formatPattern, isLoopbackHost } from '../../protocol/hosts.js'
import type { Auditor } from '../../store/audit.js'
import type { Authority } from './authority.js'
import { type Exchange, forward, headersOf, MAX_HEAD_BYTES } from './exchange.js'
import type { Gate } from './gate.js'
import { join } from './guest-socket.js'
import { addressOf, MALFORMED, parseUrl, refuse, refuseOn, type Tunnel } from './messages.js'
import type { Rule } from './policy.js'
import { whatIsSpoken } from './protocols.js'
import type { Carriage, Route } from './route.js'
import { type Headers, SecretRefusal, type Secrets } from './secrets.js'
import { checkingServerName } from './server-name.js'
import { ChoosyRequest, upgrade } from './upgrade.js'

/** Requests that a client has sent ahead on one connection. */
const MAX_PIPELINED = 64
const MAX_ROUTES = 32

export interface Checkpost {
  gate: Gate
  secrets: Secrets
  authority: Authority
  audit: Auditor
}

type Admitted = Route & { rule: Rule }

/** One of the guest's TCP connections, from its first byte to its last. */
export class Connection {
  /** All that it has been let through to. */
  readonly admitted = new Set<Admitted>()
  readonly #lanes = new Map<string, Promise<{ route: Admitted; agent: Agent }>>()
  readonly #closed = new AbortController()
  #pending = 0

  constructor(
    readonly socket: Duplex,
    private readonly post: Checkpost,
  ) {
    setMaxListeners(0, this.#closed.signal)
    socket.once('close', () => this.#closed.abort())
  }

  /** For a client that takes us for its proxy. */
  serveAsProxy(): void {
    this.#serveHttp(this.socket, undefined)
  }

  /** For a client that takes us for the destination. On port 80 it can be told why it is refused. */
  serveAs(destination: Destination): void {
    if (destination.port === 80) this.#serveHttp(this.socket, { destination, isEncrypted: false })
    else this.#tunnel(destination, () => {}).catch((error) => this.socket.destroy(error))
  }

  async #tunnel(destination: Destination, onOpen: () => void): Promise<void> {
    const { socket, post } = this
    const route = await this.#admit(destination, 'bytes')
    const { signal } = this.#closed
    const carry = (server: Duplex): void =>
      join(socket, server, { up: checkingServerName((name) => this.#requireName(destination, name)) })
    if (!post.secrets.areBoundTo(destination)) {
      const server = await route.open(signal)
      onOpen()
      return carry(server)
    }
    onOpen()
    const spoken = await whatIsSpoken(socket, route, signal).catch((error) => void socket.destroy(error))
    if (typeof spoken === 'string') await this.#lookInto(route, spoken === 'tls')
    else if (spoken) carry(spoken)
  }

  /** Reads the requests in a tunnel, so that they can be given secrets. */
  async #lookInto(route: Admitted, isEncrypted: boolean): Promise<void> {
    const { destination } = route
    this.#lanes.set(`${isEncrypted} ${formatPattern(destination)}`, Promise.resolve(this.#laneOf(route, isEncrypted)))
    if (!isEncrypted) return this.#serveHttp(this.socket, { destination, isEncrypted })
    const secureContext = await this.post.authority.contextFor(destination.host)
    const inner = new TLSSocket(this.socket, { isServer: true, secureContext, ALPNProtocols: ['http/1.1'] })
    this.#serveHttp(
      inner.on('error', () => this.socket.destroy()),
      { destination, isEncrypted },
    )
  }

  #serveHttp(stream: Duplex, tunnel: Tunnel | undefined): void {
    const server = createServer({
      IncomingMessage: ChoosyRequest,
      maxHeaderSize: MAX_HEAD_BYTES,
      requireHostHeader: false,
      keepAliveTimeout: 0,
    })
    const takeOver = (head: Buffer, work: () => Promise<void>): void => {
      stream.unshift(head)
      work().catch((error) => refuseOn(stream, error))
    }
    server.on('request', (request, response) => {
      if (++this.#pending > MAX_PIPELINED) return void stream.destroy()
      this.#prepare(request, tunnel)
        .then((exchange) => forward(request, response, exchange))
        .catch((error) => refuse(response, error))
        .finally(() => this.#pending--)
    })
    // The server decides whether the body is wanted.
    server.on('checkContinue', (request, response) => server.emit('request', request, response))
    server.on('upgrade', (request, _, head) =>
      takeOver(head, async () => upgrade(request, stream, await this.#prepare(request, tunnel))),
    )
    server.on('connect', ({ url = '' }, _, head) =>
      takeOver(head, async () => {
        const destination = !tunnel && /:\d+$/.test(url) && parseUrl(`http://${url}`)?.destination
        if (!destination) throw MALFORMED
        await this.#tunnel(destination, () => stream.write('HTTP/1.1 200 Connection established\r\n\r\n'))
      }),
    )
    server.emit('connection', stream)
  }

  async #prepare(request: IncomingMessage, tunnel: Tunnel | undefined): Promise<Exchange> {
    const { gate, secrets, audit } = this.post
    const { destination, isEncrypted, path, host } = addressOf(request, tunnel)
    const named = parseUrl(`http://${host}`)?.destination.host ?? host
    this.#requireName(destination, named)
    const lane = await this.#laneTo(destination, isEncrypted)
    const given = headersOf(request).filter(([name]) => name.toLowerCase() !== 'host')
    const withHost = (headers: Headers): Headers => [['Host', host], ...headers]
    if (!secrets.areBoundTo(destination)) return { ...lane, path, headers: withHost(given), mask: undefined }

    await gate.pace(this.#closed.signal)
    const entry = { kind: 'secret', target: formatPattern(destination) } as const
    // On loopback, one listener stands in for a port under all of its names. A secret is bound to one of them.
    const offered = named === destination.host ? given : []
    const { headers, used, mask } = await secrets.substitute(offered, destination, isEncrypted).catch((error) => {
      if (error instanceof SecretRefusal) audit({ ...entry, verdict: 'denied', rule: `${error.secret}: ${error.rule}` })
      throw error
    })
    for (const name of used) audit({ ...entry, verdict: 'allowed', rule: `${name} is bound to this host` })
    return { ...lane, path, headers: withHost(used.length > 0 ? headers : given), mask }
  }

  /** A connection is judged once for each destination, however many requests it carries. */
  #laneTo(destination: Destination, isEncrypted: boolean): Promise<{ route: Admitted; agent: Agent }> {
    const key = `${isEncrypted} ${formatPattern(destination)}`
    const known = this.#lanes.get(key)
    if (known) return known
    if (this.#lanes.size >= MAX_ROUTES) throw TOO_MANY_HOSTS
    const lane = this.#admit(destination, isEncrypted ? 'bytes' : 'http').then((route) =>
      this.#laneOf(route, isEncrypted),
    )
    this.#lanes.set(key, lane)
    lane.catch(() => this.#lanes.delete(key))
    return lane
  }

  #laneOf(route: Admitted, isEncrypted: boolean): { route: Admitted; agent: Agent } {
    const { signal } = this.#closed
    // Idle for less long than servers are, so that a request seldom meets a connection that is being closed.
    const agent = Object.assign(new Agent({ keepAlive: true, maxSockets: 4, timeout: 4000 }), {
      createConnection(_: unknown, done: (error: Error | null, socket?: Duplex) => void): undefined {
        // One that its server has ended must leave the pool.
        route
          .open(signal, { tls: isEncrypted })
          .then((socket) => done(null, Object.assign(socket, { allowHalfOpen: false })), done)
      },
    })
    onAbort(signal, () => agent.destroy())
    return { route, agent }
  }

  async #admit(destination: Destination, carriage: Carriage): Promise<Admitted> {
    const route = await this.post.gate.admit(destination, carriage, this.#closed.signal)
    this.admitted.add(route)
    return route
  }

  /** An allowed host must not be a way to the other sites at its address. A rule that names an address allows them all. */
  #requireName(destination: Destination, name: string): void {
    const { host } = destination
    if (canonicalHost(name) === host || (!this.post.secrets.areBoundTo(destination) && isIP(host))) return
    if (isLoopbackHost(host) && isLoopbackHost(canonicalHost(name) ?? '')) return
    const reason = `it was asked for inside a connection to ${formatPattern(destination)}`
    throw this.post.gate.refuse(
      canonicalHost(name) ?? 'a malformed name',
      'other name',
      reason,
      'Connect to it by its own name.',
    )
  }
}

const TOO_MANY_HOSTS = new HutchError(
  'limit_exceeded',
  `One connection carries requests for ${MAX_ROUTES} hosts at most.`,
  'Open another.',
)
