import { abortError, HutchError } from '../../protocol/errors.js'
import { canonicalHost, type Destination, formatPattern, parsePattern, WEB_PORTS } from '../../protocol/hosts.js'
import type { GuestNetwork, NetworkInfo } from '../../protocol/network-api.js'
import type { EgressOperations } from '../../protocol/operations.js'
import type { CallContext, Handlers } from '../../protocol/peer.js'
import type { Auditor } from '../../store/audit.js'
import type { Broker } from '../broker.js'
import { type Checkpost, Connection } from './connection.js'
import { type Attendant, Gate } from './gate.js'
import type { Grant } from './grant.js'
import { guestSocket } from './guest-socket.js'
import { APPROVED, Policy } from './policy.js'
import type { Carriage, Route } from './route.js'
import { Secrets } from './secrets.js'

/** The sandbox, as far as its egress needs to know it. */
export interface Grantee {
  grant(): Grant
  store(grant: Grant): void
  audit: Auditor
  howToAllow(rule: string): string
}

/** One sandbox's way out. */
export class Egress {
  readonly secrets: Secrets
  readonly #post: Checkpost
  readonly #connections = new Set<Connection>()
  #attendant: Attendant | undefined
  #policy: { grant: Grant; policy: Promise<Policy> } | undefined

  constructor(
    private readonly broker: Broker,
    private readonly grantee: Grantee,
  ) {
    const { grant, store, audit } = grantee
    this.secrets = new Secrets(
      () => grant().secrets,
      (reference) => broker.credentials.read(reference, {}),
    )
    const gate = new Gate({
      ...grantee,
      outbound: broker.outbound,
      isOwnPort: (port) => broker.ownPorts.has(port),
      isOffline: () => broker.config().connectivity === 'offline',
      policy: () => this.#currentPolicy(),
      attendant: () => this.#attendant,
      remember(approval) {
        const others = grant().approved.filter((other) => formatPattern(other) !== formatPattern(approval))
        store({ ...grant(), approved: [...others, approval] })
      },
    })
    this.#post = { gate, secrets: this.secrets, authority: broker.authority, audit }
  }

  get info(): NetworkInfo {
    const { allow, approved, secrets } = this.grantee.grant()
    return {
      allow: [...new Set([...allow, ...approved.map(formatPattern)])],
      secrets: Object.fromEntries(Object.entries(secrets).map(([name, { hosts }]) => [name, hosts])),
      blocked: this.#post.gate.refusals,
    }
  }

  readonly handlers: Handlers<EgressOperations> = {
    'egress.lookup': ({ name }, { signal }) => {
      const host = canonicalHost(name)
      return host ? this.#post.gate.portsFor(host, signal).catch(discreetly) : []
    },
    'egress.connect': (destination, call) => this.#connect(destination, call),
  }

  /** For a request that the host makes on the sandbox's behalf, under the same rules. */
  admit(destination: Destination, carriage: Carriage, signal: AbortSignal): Promise<Route> {
    return this.#post.gate.admit(destination, carriage, signal)
  }

  /** Until it is disposed of, `attendant` hears of each refusal, and may be asked first. */
  attend(attendant: Attendant): Disposable {
    this.#attendant = attendant
    return {
      [Symbol.dispose]: () => {
        this.#attendant = undefined
      },
    }
  }

  async guestNetwork(): Promise<GuestNetwork> {
    const { allow, approved, secrets } = this.grantee.grant()
    const { envs, ...rest } = (await this.#currentPolicy()).guestSettings
    // Extra authorities slow the start of every Node, so a guest that has no way out is spared them.
    const hasWayOut = allow.length + approved.length > 0 || this.#attendant?.ask
    const certificates = [
      ...(Object.keys(secrets).length > 0 ? [await this.broker.authority.certificate()] : []),
      ...(hasWayOut ? this.broker.outbound.extraAuthorities : []),
    ]
    return { ...rest, envs: { ...envs, ...this.secrets.placeholders }, certificates: certificates.join('\n') }
  }

  /** The secrets that no rule lets reach any of their hosts. */
  async strandedSecrets(): Promise<string[]> {
    const policy = await this.#currentPolicy()
    const isReachable = (text: string): boolean => {
      const { host, port } = parsePattern(text)
      const ports = typeof port === 'number' ? [port] : [...WEB_PORTS, ...policy.portsFor(host)]
      return host.startsWith('*') || ports.some((port) => policy.ruleFor({ host, port }))
    }
    return Object.entries(this.grantee.grant().secrets).flatMap(([name, { hosts }]) =>
      hosts.some(isReachable) ? [] : name,
    )
  }

  /** Ends the connections that the rules, as they are now, would not let begin. */
  async enforce(): Promise<void> {
    const policy = await this.#currentPolicy()
    const isOffline = this.broker.config().connectivity === 'offline'
    for (const { socket, admitted } of this.#connections) {
      const isRevoked = [...admitted].some(({ destination, addresses, rule }) => {
        const now = policy.ruleFor(destination)
        const { closure = false } = now ?? {}
        if (closure === true || (closure && (addresses.length === 0 || addresses.some(closure)))) return true
        return rule.text !== APPROVED.once && (!now || (rule.reach === 'exact' && now.reach !== 'exact'))
      })
      if (isOffline || isRevoked) socket.destroy()
    }
  }

  get isInUse(): boolean {
    return this.#connections.size > 0
  }

  async #connect(
    target: { host: string; port: number } | null,
    call: CallContext<EgressOperations['egress.connect']>,
  ): Promise<null> {
    const host = target && canonicalHost(target.host)
    if (target && !host) throw BROKEN
    const connection = new Connection(guestSocket(call), this.#post)
    const { socket } = connection
    this.#connections.add(connection)
    if (target && host) connection.serveAs({ host, port: target.port })
    else connection.serveAsProxy()
    await new Promise((resolve) => socket.once('close', resolve))
    this.#connections.delete(connection)
    if (call.signal.aborted) throw abortError(call.signal)
    if (socket.errored && HutchError.from(socket.errored).code === 'protocol_error') throw socket.errored
    if (!socket.writableFinished) throw BROKEN
    return null
  }

  #currentPolicy(): Promise<Policy> {
    const grant = this.grantee.grant()
    if (this.#policy?.grant !== grant) this.#policy = { grant, policy: Policy.of(grant, this.broker.packages) }
    return this.#policy.policy
  }
}

const BROKEN = new HutchError('connection_refused', 'The connection was broken off.', '"hutch audit" may say why.')

/** The host's own errors may name its paths. */
const discreetly = (): Promise<never> => Promise.reject(BROKEN)
