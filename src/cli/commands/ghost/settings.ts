// From the flags of `spawn` and `set` to a ghost's settings.
import { HutchError } from '../../../protocol/errors.js'
import type { GhostSettings, SettingsChange } from '../../../protocol/ghosts/settings.js'
import { inline } from '../../../protocol/plain-text.js'

/** Where each flag's value is kept. */
const PLACES = {
  model: ['model'],
  harness: ['harness'],
  template: ['template'],
  backend: ['backend'],
  cpus: ['cpus'],
  memory: ['memoryMiB'],
  disk: ['diskMiB'],
  sudo: ['sudo'],
  allow: ['network', 'allow'],
  secret: ['secrets'],
  mcp: ['mcp'],
  web: ['packs'],
  ask: ['commands', 'allow'],
  allowCommand: ['commands', 'allow'],
  denyCommand: ['commands', 'deny'],
  maxCost: ['budget', 'costUsd'],
  maxTokens: ['budget', 'tokens'],
  maxRequests: ['budget', 'requests'],
  allowModel: ['budget', 'models'],
  timeZone: ['timeZone'],
  remote: ['remote', 'url'],
  remoteToken: ['remote', 'token'],
  remoteUser: ['remote', 'username'],
  remoteBranch: ['remote', 'branch'],
  pauseAfter: ['pauseAfterMs'],
  approvalTimeout: ['approvalTimeoutMs'],
} satisfies Record<string, Place>

type Place = [setting: keyof GhostSettings, part?: string]
type Flag = keyof typeof PLACES
type Table = Record<string, unknown>

export type SettingFlags = Partial<Record<Flag, unknown>> & {
  backend?: GhostSettings['backend']
  secret?: Record<string, string[]>
  remote?: string
  remoteToken?: string
  unset?: string[]
}

const FLAGS = Object.keys(PLACES) as Flag[]

const spelled = (flag: Flag): string => flag.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)

const isTable = (value: unknown): value is Table => typeof value === 'object' && value !== null && !Array.isArray(value)

/**
 * The settings that these flags change, each in full. Lists are added to, and a section keeps its other parts.
 * The daemon checks the values.
 */
export function changeOf(flags: SettingFlags, current: GhostSettings = {}): SettingsChange {
  const change: Table = {}
  const update = ([setting, part]: Place, next: (old: unknown) => unknown): void => {
    const old = setting in change ? change[setting] : current[setting]
    const value = part ? withPart(old, part, next) : next(old)
    change[setting] = value === undefined || (isTable(value) && Object.keys(value).length === 0) ? null : value
  }

  for (const text of flags.unset ?? []) {
    const [, name = '', item] = /^(?:--)?([^=]*)(?:=(.*))?$/s.exec(text) ?? []
    const flag = FLAGS.find((one) => spelled(one) === name)
    if (!flag) throw invalid(`"${inline(name)}" is not a setting.`, `Unset one of ${FLAGS.map(spelled).join(', ')}.`)
    // The rest of a remote means nothing without its URL.
    update(flag === 'remote' ? ['remote'] : PLACES[flag], (old) =>
      item === undefined ? undefined : less(old, item, name),
    )
  }
  for (const flag of FLAGS)
    if (flags[flag] !== undefined) update(PLACES[flag], (old) => plus(old, asSetting(flag, flags)))

  if (isTable(change.remote) && !change.remote.url) throw invalid('It has no remote.', 'Add --remote URL.')
  const [before, after] = [current.remote, (change as SettingsChange).remote]
  if (after?.token && before && !flags.remoteToken && originOf(after.url) !== originOf(before.url))
    throw invalid('Its token is for another server.', 'Add --remote-token, or --unset remote-token.')
  return change
}

function asSetting(flag: Flag, flags: SettingFlags): unknown {
  if (flag === 'web') return ['web']
  if (flag === 'ask') return []
  if (flag !== 'secret') return flags[flag]
  // A bare name still holds after "hutch creds migrate".
  return Object.fromEntries(
    Object.entries(flags.secret ?? {}).map(([name, hosts]) => [name, { credential: name, hosts }]),
  )
}

function withPart(section: unknown, part: string, next: (old: unknown) => unknown): Table {
  const { [part]: old, ...rest } = isTable(section) ? section : {}
  const value = next(old)
  return value === undefined ? rest : { ...rest, [part]: value }
}

function plus(old: unknown, value: unknown): unknown {
  if (Array.isArray(value)) return [...new Set([...(Array.isArray(old) ? old : []), ...value])]
  return isTable(old) && isTable(value) ? { ...old, ...value } : value
}

function less(old: unknown, item: string, name: string): unknown {
  const items = Array.isArray(old) ? old : isTable(old) ? Object.keys(old) : []
  if (!items.includes(item))
    throw new HutchError(
      'not_found',
      `--${name} has no "${inline(item)}".`,
      '"hutch ghost show NAME" has its settings.',
    )
  return isTable(old) ? withPart(old, item, () => undefined) : items.filter((one) => one !== item)
}

const originOf = (url: string): string => (URL.canParse(url) ? new URL(url).origin : url)

const invalid = (message: string, hint: string): HutchError => new HutchError('invalid_argument', message, hint)
