import { isIP } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { until } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { type Destination, formatPattern, WEB_PORTS } from '../../protocol/hosts.js'
import type { Refusal } from '../../protocol/network-api.js'
import type { Auditor } from '../../store/audit.js'
import { isLinkLocal } from '../outbound/addresses.js'
import type { Grant } from './grant.js'
import { APPROVED, type Policy, type Rule } from './policy.js'
import { type Carriage, findRoute, type Route, type Surroundings } from './route.js'

const MAX_REFUSALS = 50

/** Connections and lookups. Past the burst they wait, so that no guest can flood the host's resolver or its log. */
const PER_SECOND = 200
const BURST = 1000

/** Someone who is there to be told and asked, as the owner of a session is during a turn. */
export interface Attendant {
  /** Absent if nobody can answer. */
  ask?: ((destination: Destination) => Promise<'once' | 'session' | 'deny'>) | undefined
  /** Whether its answers may open the host's own loopback and network. */
  reachesPrivateHosts: boolean
  onRefusal(refusal: Refusal): void
}

export interface GateOptions extends Surroundings {
  grant(): Grant
  policy(): Promise<Policy>
  attendant(): Attendant | undefined
  /** Stores an approval for the rest of the session. */
  remember(approval: Grant['approved'][number]): void
  /** The command by which the owner would allow a rule. */
  howToAllow(rule: string): string
  isOffline(): boolean
  audit: Auditor
}

const REASONS = {
  default: 'no rule of this sandbox allows it',
  offline: 'connectivity is offline',
  owner: 'the owner denied it',
  fenced: 'the program that made this sandbox closed it',
  private: 'it is a loopback, private or link-local address, and no rule names that exact host',
  daemon: "it is one of the daemon's own ports",
}

/** Decides on each of a guest's connections, and records why. */
export class Gate {
  readonly #refusals = new Map<string, Refusal>()
  #busyUntil = 0

  constructor(private readonly options: GateOptions) {}

  get refusals(): Refusal[] {
    return [...this.#refusals.values()]
  }

  /** Nothing is resolved, so a name that is not allowed carries nothing out. */
  async portsFor(host: string, signal: AbortSignal): Promise<number[]> {
    const { policy, attendant, isOffline } = this.options
    await this.pace(signal)
    const ports = new Set([...(await policy()).portsFor(host), ...(attendant()?.ask ? WEB_PORTS : [])])
    if (ports.size > 0 && !isOffline()) return [...ports]
    this.#refuse({ host, port: undefined }, isOffline() ? 'offline' : 'default')
    return []
  }

  /** Throws `permission_denied`, in words for the guest, unless the destination is allowed. */
  async admit(destination: Destination, carriage: Carriage, signal: AbortSignal): Promise<Route & { rule: Rule }> {
    const { policy, isOffline, audit } = this.options
    await this.pace(signal)
    if (isOffline()) throw this.#refuse(destination, 'offline')
    const rule = (await policy()).ruleFor(destination) ?? (await until(this.#ask(destination), signal))
    const entry = {
      kind: 'connection',
      target: formatPattern(destination),
      verdict: 'allowed',
      rule: rule.text,
    } as const
    const route = await findRoute(destination, rule, carriage, this.options).catch((error) => {
      audit({ ...entry, detail: { error: HutchError.from(error).message } })
      throw error
    })
    if (typeof route === 'string') throw this.#refuse(destination, route)
    audit(entry)
    return { ...route, rule }
  }

  /** Records a refusal that is not about the destination itself, and returns it as an error. */
  refuse(host: string, rule: string, reason: string, hint: string): HutchError {
    const refusal = { host, time: new Date().toISOString(), message: `Hutch blocked ${host}: ${reason}.`, hint }
    this.options.audit({ kind: 'connection', target: host, verdict: 'denied', rule })
    this.#refusals.delete(host)
    this.#refusals.set(host, refusal)
    if (this.#refusals.size > MAX_REFUSALS) this.#refusals.delete(this.refusals[0]?.host ?? '')
    this.options.attendant()?.onRefusal(refusal)
    return new HutchError('permission_denied', refusal.message, hint)
  }

  async pace(signal: AbortSignal): Promise<void> {
    const [now, stepMs] = [performance.now(), 1000 / PER_SECOND]
    this.#busyUntil = Math.max(this.#busyUntil, now) + stepMs
    const waitMs = this.#busyUntil - now - BURST * stepMs
    if (waitMs > 0) await sleep(waitMs, undefined, { signal })
  }

  async #ask(destination: Destination): Promise<Rule> {
    const { host } = destination
    const attendant = this.options.attendant()
    // Nobody should be one careless key from handing out a cloud's metadata.
    const answer = isIP(host) && isLinkLocal(host) ? undefined : await attendant?.ask?.(destination)
    if (answer === undefined || answer === 'deny') throw this.#refuse(destination, answer ? 'owner' : 'default')
    // An address says by itself where it leads. A name that the owner only nodded at does not.
    const reach = !attendant?.reachesPrivateHosts ? 'unnamed' : isIP(host) || host === 'localhost' ? 'exact' : 'named'
    if (answer === 'session') this.options.remember({ ...destination, reach })
    return { text: APPROVED[answer], reach }
  }

  #refuse({ host, port }: { host: string; port: number | undefined }, reason: keyof typeof REASONS): HutchError {
    const { howToAllow, grant } = this.options
    const rule = formatPattern({ host, port: port && WEB_PORTS.includes(port) ? undefined : port })
    const hints: Partial<Record<typeof reason, string>> = {
      offline: 'The owner can change that with "hutch config set connectivity direct".',
      daemon: 'No rule can allow that.',
      fenced: 'That program can open it, with allowOut.',
      ...(grant().publicOnly && { private: 'This daemon lets its remote clients reach public addresses only.' }),
    }
    const hint =
      hints[reason] ??
      `The owner can allow it with ${howToAllow(rule)}${port ? '' : ', with :PORT after it for any port but 80 and 443'}.`
    return this.refuse(formatPattern({ host, port }), reason, REASONS[reason], hint)
  }
}
