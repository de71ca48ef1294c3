import { isIP } from 'node:net'
import {
  type Destination,
  type HostPattern,
  isLoopbackHost,
  isPreset,
  matchesHost,
  parsePattern,
  WEB_PORTS,
} from '../../protocol/hosts.js'
import type { GuestNetwork } from '../../protocol/network-api.js'
import { type Closure, closureOf } from './fence.js'
import type { Grant, Reach } from './grant.js'
import { EXPANSIONS, type Expansion, type HostPackages } from './presets.js'

export interface Rule {
  /** As the audit log names it. */
  text: string
  reach: Reach
  /** Whether the sandbox's fence stands before the host all the same. */
  closure?: Closure
}

type Entry = Rule & { pattern: HostPattern | undefined }

export const APPROVED = { once: 'approved once', session: 'approved for the session' }

const REACHES: Reach[] = ['exact', 'named', 'unnamed']

/** The rules of a grant, with its presets spelled out for this host. */
export class Policy {
  private constructor(
    /** Furthest reach first. */
    private readonly entries: Entry[],
    private readonly expansions: Expansion[],
    private readonly closureFor: (host: string) => Closure,
  ) {}

  static async of(grant: Grant, host: HostPackages): Promise<Policy> {
    const [entries, expansions]: [Entry[], Expansion[]] = [[], []]
    for (const text of grant.allow) {
      if (text === 'public') entries.push({ text, reach: 'unnamed', pattern: undefined })
      else if (isPreset(text)) {
        const expansion = await EXPANSIONS[text as keyof typeof EXPANSIONS](host)
        expansions.push(expansion)
        for (const pattern of expansion.patterns) entries.push({ text, reach: 'exact', pattern })
      } else {
        const reach = grant.publicOnly ? 'unnamed' : text.startsWith('*') ? 'named' : 'exact'
        entries.push({ text, reach, pattern: parsePattern(text) })
      }
    }
    for (const { reach, ...pattern } of grant.approved) entries.push({ text: APPROVED.session, reach, pattern })
    entries.sort((a, b) => REACHES.indexOf(a.reach) - REACHES.indexOf(b.reach))
    return new Policy(entries, expansions, closureOf(grant.fence ?? { deny: [], except: [] }))
  }

  ruleFor({ host, port }: Destination): Rule | undefined {
    const allows = ({ pattern }: Entry): boolean =>
      !pattern || (matchesHost(pattern, host) && (pattern.port === '*' || portsOf(pattern).includes(port)))
    const entry = this.entries.find(allows)
    return entry && { ...entry, closure: this.closureFor(host) }
  }

  /** The ports at which a program that knows no proxy can reach a name. */
  portsFor(host: string): number[] {
    const matching = this.entries.filter(({ pattern }) => !pattern || matchesHost(pattern, host))
    return [...new Set(matching.flatMap(({ pattern }) => portsOf(pattern)))]
  }

  get guestSettings(): Omit<GuestNetwork, 'certificates'> {
    const patterns = this.entries.flatMap(({ pattern }) => pattern ?? [])
    return {
      envs: Object.assign({}, ...this.expansions.map(({ envs }) => envs)),
      aptConfig: this.expansions.flatMap(({ aptConfig }) => aptConfig || []).join('\n'),
      addresses: patterns
        .filter(({ host }) => isIP(host) || isLoopbackHost(host))
        .flatMap((pattern) => portsOf(pattern).map((port) => ({ host: pattern.host, port }))),
    }
  }
}

const portsOf = (pattern: HostPattern | undefined): number[] =>
  typeof pattern?.port === 'number' ? [pattern.port] : WEB_PORTS
