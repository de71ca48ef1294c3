// Which settings refer to which credentials, and keeping the two in step.
import { HutchError } from '../../protocol/errors.js'
import type { Variables } from '../../protocol/network-api.js'
import { parseReference, type StoreName, variablesFor } from '../../protocol/references.js'
import type { CredentialInfo, CredentialMove } from '../../protocol/settings-api.js'
import type { Config } from '../../store/config.js'
import { leavesOf, type Settings } from '../../store/settings.js'
import type { Credentials } from './credentials.js'

const REFERRING_KEYS = ['apiKey', 'token', 'clientSecret', 'password']

function usesIn(config: Config): { keys: string[]; reference: string }[] {
  return [...leavesOf(config, [])].flatMap(({ keys, value }) =>
    REFERRING_KEYS.includes(keys.at(-1) ?? '') && keys.at(-2) !== 'env' && typeof value === 'string'
      ? { keys, reference: value }
      : [],
  )
}

/** The variables that a client must send for every reference to be followed. */
export const variablesNeeded = (config: Config): string[] => [
  ...new Set(usesIn(config).flatMap(({ reference }) => variablesFor(reference))),
]

/** Those that are stored, and those that a setting refers to. */
export function describeCredentials(credentials: Credentials, config: Config): CredentialInfo[] {
  const uses = usesIn(config)
  const stored = new Map(credentials.stored().map(({ reference, storedAt }) => [reference, storedAt]))
  return [...new Set([...stored.keys(), ...uses.map(({ reference }) => reference)])].map((reference) => ({
    reference,
    storedAt: stored.get(reference) ?? null,
    usedBy: uses.filter((use) => use.reference === reference).map(({ keys }) => keys.join('.')),
  }))
}

export function repoint(settings: Settings, config: Config, { from, to }: CredentialMove): void {
  const uses = usesIn(config).filter(({ reference }) => reference === from)
  if (uses.length > 0) settings.change(uses.map(({ keys }) => ({ key: keys, yaml: JSON.stringify(to) })))
}

/** Each is read back from its new place, and the settings point there, before it leaves the old. */
export async function migrate(
  { credentials, settings, config }: { credentials: Credentials; settings: Settings; config(): Config },
  { from, to, variables }: { from: StoreName | 'env'; to: StoreName; variables: Variables },
): Promise<CredentialMove[]> {
  const moves: CredentialMove[] = []
  for (const { reference } of describeCredentials(credentials, config())) {
    const { source, name = '' } = parseReference(reference) ?? {}
    if (source !== from || source === to) continue
    const value = await credentials.read(reference, variables)
    const taken = credentials.find(`${to}:${name}`)
    if (taken && (await credentials.read(taken, {}).catch(() => value)) !== value) {
      throw new HutchError('conflict', `${taken} is there already, with another value.`, 'Remove one of the two.')
    }
    const move = { from: reference, to: (await credentials.store(name, value, to)).reference }
    await credentials.read(move.to, {})
    repoint(settings, config(), move)
    await credentials.remove(reference)
    moves.push(move)
  }
  return moves
}
