import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { HutchError } from '../../protocol/errors.js'
import { cacheFolder, type Environment, homeFolder } from '../../protocol/home.js'
import { endpointOf } from '../../sdk/endpoint.js'
import { ConfigFile } from './config-file.js'
import type { Format, Value } from './format.js'
import type { TargetName } from './target-names.js'
import { TARGETS, type Target } from './targets.js'

const CLI = fileURLToPath(new URL('cli.js', import.meta.url))
const KEY_VARIABLE = 'HUTCH_API_KEY'

type Table = Record<string, unknown>
type Setting = [path: string[], value: Value]

export interface InstallOptions {
  target: TargetName
  /** Of the entry. */
  name: string
  /** Default: the client's own for all projects. */
  file: string | undefined
  /** Of `hutch mcp serve`. */
  flags: string[]
  /** The variables that those flags take secrets from. */
  secrets?: string[]
  dryRun: boolean
  env: Environment
}

export interface Installed {
  client: string
  file: string
  change: 'added' | 'updated' | 'none'
  /** All that Hutch has a say in, as a file of its own would have it. */
  entry: string
}

/** Has a client start `hutch mcp serve`. Of an entry that is there, only what says how to start it is changed. */
export function install(options: InstallOptions): Installed {
  const { name, dryRun, env } = options
  const target = TARGETS[options.target]
  const file = new ConfigFile(resolve(options.file ?? target.file(env)))
  const place = [target.table, name]
  const settingsFor = (entry: Table): Setting[] =>
    settingsOf(target, entry, options).map(([path, value]) => [[...place, ...path], value])

  const document = read(file, target.format)
  const entry = tableAt(file, document, place)
  tableAt(file, document, [...place, 'env'])
  if (entry && !isOurs(entry)) {
    const message = `${target.title} has a server "${name}" that does not run "hutch mcp serve".`
    throw new HutchError('conflict', message, `Remove it from ${file.path}, or give another --name.`)
  }
  const changes = settingsFor(entry ?? {}).filter(
    ([path, value]) => JSON.stringify(at(document, path)) !== JSON.stringify(value),
  )
  const withAll = (settings: Setting[], text: string): string =>
    settings.reduce((edited, [path, value]) => target.format.set(edited, path, value), text)
  if (changes.length > 0 && !dryRun) {
    const text = withAll(changes, file.text)
    // Nothing is written that its client could not read.
    target.format.read(text)
    file.replace(text)
  }
  const change = changes.length === 0 ? 'none' : entry ? 'updated' : 'added'
  return { client: target.title, file: file.path, change, entry: withAll(settingsFor({}), '') }
}

/** Paths are whole, since an editor has not the PATH of a shell. A key is referred to, and never written. */
function settingsOf({ defaults, reference }: Target, entry: Table, options: InstallOptions): Setting[] {
  const { flags, secrets = [], env } = options
  const { remote } = endpointOf({ clientEnv: env })
  const variables = {
    HUTCH_HOME: env.HUTCH_HOME && homeFolder(env),
    HUTCH_CACHE: (env.HUTCH_CACHE || env.XDG_CACHE_HOME) && cacheFolder(env),
    HUTCH_URL: remote?.href,
    [KEY_VARIABLE]: remote && at(entry, ['env', KEY_VARIABLE]) === undefined && reference?.(KEY_VARIABLE),
  }
  const fields: Record<string, Value> = {
    command: process.execPath,
    args: [CLI, 'mcp', 'serve', ...flags],
    ...Object.fromEntries(Object.entries(defaults).filter(([key]) => entry[key] === undefined)),
  }
  const passed = [entry.env_vars ?? fields.env_vars ?? []].flat() as string[]
  const missing = [...(remote ? [KEY_VARIABLE] : []), ...secrets].filter((name) => !passed.includes(name))
  if (!reference && missing.length > 0) fields.env_vars = [...passed, ...missing]
  return [
    ...Object.entries(fields).map(([key, value]): Setting => [[key], value]),
    ...Object.entries(variables).flatMap(([key, value]): Setting[] => (value ? [[['env', key], value]] : [])),
  ]
}

const isOurs = (entry: Table): boolean =>
  Object.keys(entry).length === 0 || (Array.isArray(entry.args) && /(^|\0)mcp\0serve(\0|$)/.test(entry.args.join('\0')))

function read(file: ConfigFile, format: Format): unknown {
  try {
    return format.read(file.text)
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error
    throw file.refusal(`is not valid ${format.name}: ${error.message}.`, 'Mend it, and try again.')
  }
}

const isTable = (value: unknown): value is Table => Object.prototype.toString.call(value) === '[object Object]'

const at = (document: unknown, path: string[]): unknown =>
  path.reduce((value, key) => (isTable(value) && Object.hasOwn(value, key) ? value[key] : undefined), document)

/** Refuses a file that has anything else there, or on the way. */
function tableAt(file: ConfigFile, document: unknown, path: string[]): Table | undefined {
  if (path.length > 0) tableAt(file, document, path.slice(0, -1))
  const value = at(document, path)
  if (value === undefined || isTable(value)) return value
  const where = path.length > 0 ? `"${path.join('.')}"` : 'the top'
  throw file.refusal(`has something other than names with their values at ${where}.`, 'Mend it, and try again.')
}
