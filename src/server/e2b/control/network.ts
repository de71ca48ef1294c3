// E2B's network options. The owner's `e2b.allow` says what can be reached, and these only narrow that.
import { isIPv4, isIPv6 } from 'node:net'
import * as z from 'zod'
import { EVERYWHERE } from '../../../broker/egress/fence.js'
import { HutchError } from '../../../protocol/errors.js'
import { canonicalBinding } from '../../../protocol/hosts.js'
import { MAX_RULES } from '../../../protocol/network-api.js'
import { inline } from '../../../protocol/plain-text.js'
import { portSchema } from '../../../protocol/schemas.js'
import type { GrantChange } from '../../../sandboxes/factory.js'
import type { Sandbox } from '../../../sandboxes/sandbox.js'
import { unsupported } from '../failures.js'

const destinations = z.array(z.string().trim().max(300)).max(MAX_RULES)
const headerText = z
  .string()
  .max(16_384)
  .regex(/^[\x20-\x7e]*$/, 'must be printable ASCII')

const headerName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]{1,128}$/, 'must be the name of a header')
  .refine((name) => !/^(host|connection|upgrade|content-length|transfer-encoding)$/i.test(name), 'cannot be set')

const ruleSchema = z.strictObject({
  transform: z.strictObject({ headers: z.record(headerName, headerText).optional() }).optional(),
})

export const egressSchema = z
  .strictObject({
    allowOut: destinations,
    denyOut: destinations,
    rules: z.record(z.string().max(300), z.array(ruleSchema).max(64)),
    egressProxy: z.unknown(),
    dnsServers: destinations,
  })
  .partial()
type Egress = z.output<typeof egressSchema>

export const networkSchema = egressSchema.extend({
  allowPublicTraffic: z.boolean().optional(),
  maskRequestHost: headerText.max(300).optional(),
  httpsPorts: z.array(portSchema).max(64).optional(),
})
export type Network = z.output<typeof networkSchema>

/** All of a sandbox's way out, in place of what `sandbox` has. */
export function grantFor(allow: string[], egress: Egress, allowsInternet = true, sandbox?: Sandbox): GrantChange {
  const { allowOut = [], denyOut = [], egressProxy, dnsServers = [] } = egress
  if (egressProxy) throw unsupported('egressProxy', "Leave it out. All traffic goes by the daemon's own HTTPS_PROXY.")
  if (dnsServers.length > 0) throw unsupported('dnsServers', 'Leave it out. The host resolves every name.')
  const stale = Object.entries(sandbox?.record.grant?.secrets ?? {}).filter(([, { header }]) => header)
  const secrets = { ...Object.fromEntries(stale.map(([name]) => [name, null])), ...headersOf(egress) }
  const deny = [...denyOut.map((text) => rangeOf(text) ?? refuse(text)), ...(allowsInternet ? [] : [EVERYWHERE])]
  const except = allowOut.map((text) => rangeOf(text) ?? hostOf(text))
  return { network: { allow }, fence: { deny, except }, ...(Object.keys(secrets).length > 0 && { secrets }) }
}

/** To be kept and shown. A header's value stays in memory, as a secret's does. */
export function withoutValues<Options extends Egress>({ rules, ...rest }: Options): Omit<Options, 'rules'> & Egress {
  const hide = ({ transform }: z.output<typeof ruleSchema>): z.output<typeof ruleSchema> => ({
    transform: { headers: Object.fromEntries(Object.keys(transform?.headers ?? {}).map((name) => [name, '***'])) },
  })
  const hidden = Object.entries(rules ?? {}).map(([host, list]) => [host, list.map(hide)])
  return { ...rest, rules: rules && Object.fromEntries(hidden) }
}

function headersOf({ rules = {} }: Egress): GrantChange['secrets'] {
  const secrets: GrantChange['secrets'] = {}
  for (const [text, list] of Object.entries(rules)) {
    const host = hostOf(text)
    for (const [header, value] of list.flatMap(({ transform }) => Object.entries(transform?.headers ?? {}))) {
      if (/\$\{e2b\./.test(value)) throw unsupported('stored secrets and identity tokens', "Give the header's value.")
      if (value) secrets[`${header.toLowerCase()}@${host}`] = { header, value, hosts: [host] }
    }
  }
  return secrets
}

function rangeOf(text: string): string | undefined {
  const [, address = '', given] = /^([^/%]*)(?:\/(\d{1,3}))?$/.exec(text) ?? []
  const most = isIPv4(address) ? 32 : isIPv6(address) ? 128 : 0
  const bits = Number(given ?? most)
  if (most === 0 || bits > most) return undefined
  return bits === 0 && most === 32 ? EVERYWHERE : `${address}/${bits}`
}

function hostOf(text: string): string {
  try {
    return canonicalBinding(text)
  } catch {
    throw new HutchError('invalid_argument', `"${inline(text)}" is not a host.`, 'Write example.com or *.example.com.')
  }
}

function refuse(text: string): never {
  const hint = 'To close a name, deny all traffic and allow the others.'
  throw new HutchError('invalid_argument', `denyOut has "${inline(text)}", which is no address or range.`, hint)
}
