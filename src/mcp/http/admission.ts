// Which requests are let in, and on what terms.
import type { IncomingHttpHeaders } from 'node:http'
import { isIP } from 'node:net'
import { HutchError } from '../../protocol/errors.js'
import { isLoopbackHost } from '../../protocol/hosts.js'
import { inline } from '../../protocol/plain-text.js'
import type { KeyInfo } from '../../protocol/project-api.js'
import { LIBERTIES, type Liberty } from '../../protocol/terms.js'
import type { ToolName } from '../../sdk/toolkit/tools/index.js'
import type { Patience } from './session.js'

/** What remote callers get all the same. */
export type Allowed = Partial<Record<Liberty, boolean | undefined>>

const KEY_HINT = 'Send one from "hutch keys create" in the header "Authorization: Bearer KEY".'

const FOR_GHOST_KEYS: ToolName[] = ['list_ghosts', 'talk_to_ghost', 'read_ghost_reply']

/** The others need a POST. */
const FOR_READ_ONLY_KEYS: ToolName[] = ['list_sandboxes', 'list_ghosts', 'read_ghost_reply']

/** A web page reaches a private address by pointing a name of its own there, or across origins. Neither is let in. */
export function requireOwnSite({ host = '', origin }: IncomingHttpHeaders, names: string[]): void {
  const name = URL.canParse(`http://${host}`) ? new URL(`http://${host}`).hostname.replace(/^\[|\]$/g, '') : ''
  if (!isIP(name) && !['localhost', ...names].some((known) => known.toLowerCase() === name)) {
    const hint = 'If that is its name, add it with --public-name to "hutch mcp serve".'
    throw new HutchError('permission_denied', `This server is not "${inline(host)}".`, hint)
  }
  if (origin !== undefined && !['http', 'https'].some((scheme) => origin === `${scheme}://${host}`))
    throw new HutchError('permission_denied', `Pages of ${inline(origin)} are not served.`, 'Use an MCP client.')
}

export function keyIn({ authorization = '' }: IncomingHttpHeaders): string {
  const [, key] = /^Bearer +([\x21-\x7e]+)$/i.exec(authorization) ?? []
  if (key) return key
  throw new HutchError('unauthorized', 'This server needs a key.', KEY_HINT)
}

/** Why a key could not be checked, for someone who may have none. The daemon's own words can name a path of the host. */
export function forVisitor(thrown: unknown): never {
  const { code, message } = HutchError.from(thrown)
  if (code === 'unauthorized') throw new HutchError(code, message, KEY_HINT)
  const hint = 'On its host, "hutch doctor" says why. After an upgrade, run "hutch stop" there.'
  throw new HutchError('daemon_unavailable', `The daemon cannot check the key (${code}).`, hint)
}

const IDLE_MS = 30 * 60_000

/** Longer than the official client takes to open a lost stream again. */
const HUNG_UP_MS = 5000

/** A public name on loopback means a proxy, whose callers are as remote as any. */
const isLocal = (address: string, publicNames: string[]): boolean => isLoopbackHost(address) && publicNames.length === 0

export function withheldOn(address: string, publicNames: string[], allowed: Allowed): Liberty[] {
  return isLocal(address, publicNames) ? [] : LIBERTIES.filter((one) => !allowed[one])
}

/** A local client that closes its stream has left. A remote one may only have lost its network. */
export function patienceOn(address: string, publicNames: string[], given: number | undefined): Patience {
  const idleMs = given ?? IDLE_MS
  return { idleMs, hungUpMs: given === undefined && isLocal(address, publicNames) ? HUNG_UP_MS : idleMs }
}

/** The daemon would refuse the others. A model is spared trying them. */
export const toolsFor = ({ ghost, readOnly }: KeyInfo, offered: ToolName[]): ToolName[] =>
  offered.filter(
    (name) => (!ghost || FOR_GHOST_KEYS.includes(name)) && (!readOnly || FOR_READ_ONLY_KEYS.includes(name)),
  )
