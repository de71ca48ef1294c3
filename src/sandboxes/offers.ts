// What a sandbox's users may do. It is decided here, on the host, before the guest hears of a request.
import * as z from 'zod'
import type { CommandRequest } from '../protocol/command-schemas.js'
import { HutchError } from '../protocol/errors.js'
import {
  type NamedCommand,
  OFFERS,
  type Offer,
  type Offering,
  PLACEHOLDER,
  placeholdersIn,
  valueSchemaOf,
} from '../protocol/offers.js'
import { inline } from '../protocol/plain-text.js'

const DEFAULT_TIMEOUT_MS = 60_000

/** The part of a sandbox's record that says so. Without `offers`, it offers all. */
export interface Offerer {
  offers?: Offer[] | undefined
  commands?: Record<string, NamedCommand> | undefined
}

/** Whoever may write files may read them. */
export const offered = ({ offers = [...OFFERS] }: Offerer): Offer[] =>
  OFFERS.filter((offer) => offers.includes(offer) || (offer === 'readOnlyFiles' && offers.includes('files')))

/** Any one of `needed` will do. */
export function requireOffer(offerer: Offerer, needed: Offer[], what = 'this'): void {
  const has = offered(offerer)
  if (needed.some((offer) => has.includes(offer))) return
  const names = Object.keys(offerer.commands ?? {})
  const hint = `It has ${has.join(', ') || 'none'}${names.length > 0 ? `, and the named commands ${names.join(', ')}` : ''}.`
  throw new HutchError(
    'permission_denied',
    `The sandbox lacks the capability "${needed[0]}", which ${what} needs.`,
    hint,
  )
}

/** A request can take capabilities away, and never add one. Only who may run any command may name new ones. */
export function narrowed(
  offerer: Offerer,
  request: { capabilities?: Offer[] | undefined; commands?: Offerer['commands'] },
): Offerer {
  for (const offer of request.capabilities ?? []) requireOffer(offerer, [offer], 'asking for it')
  if (request.commands) requireOffer(offerer, ['commands'], 'adding a named command')
  return { offers: request.capabilities ?? offerer.offers, commands: { ...offerer.commands, ...request.commands } }
}

export function offeringOf(offerer: Offerer): Offering {
  const commands = Object.entries(offerer.commands ?? {}).map(([name, command]) => ({
    name,
    description: command.description ?? '',
    inputSchema: z.toJSONSchema(argumentsSchemaOf(command), { io: 'input' }),
  }))
  return { capabilities: offered(offerer), commands }
}

/** Checks a call of a named command. Each value stays within the one word that its placeholder is in. */
export function requestFor(
  { commands = {} }: Offerer,
  name: string,
  call: { args: unknown; timeoutMs?: number | undefined },
): CommandRequest {
  const command = Object.hasOwn(commands, name) ? commands[name] : undefined
  if (!command) {
    const hint = `It has ${Object.keys(commands).join(', ') || 'none'}.`
    throw new HutchError('not_found', `The sandbox has no named command "${inline(name)}".`, hint)
  }
  const refuse = (problem: string): HutchError =>
    new HutchError(
      'invalid_argument',
      inline(`${name}: ${problem}.`),
      `Its arguments are: ${Object.keys(command.args).join(', ') || 'none'}.`,
    )
  const { data: values = {}, error } = argumentsSchemaOf(command).safeParse(call.args)
  const [issue] = error?.issues ?? []
  if (issue) throw refuse([...issue.path, issue.message].join(': '))

  const textOf = (key: string): string | undefined => {
    const [value, { flag } = {}] = [values[key], command.args[key]]
    return flag === undefined ? value?.toString() : value ? flag : undefined
  }
  const argv = command.run.flatMap((word, index) => {
    const keys = placeholdersIn(word)
    if (keys.some((key) => textOf(key) === undefined)) return []
    const filled = word.replace(PLACEHOLDER, (_, key?: string) => (key ? (textOf(key) ?? '') : '{'))
    const isText = (key: string): boolean => typeof values[key] === 'string' && !command.args[key]?.enum
    const becameOption = filled.startsWith('-') && !word.startsWith('-') && keys.some(isText)
    if (becameOption && !endsOptions(command.run.slice(0, index)))
      throw refuse(`${keys[0]} begins with "-", and could be taken for an option`)
    // Some programs, such as npm, hand what follows their `--` to another, which does take it for an option.
    return [becameOption && command.args[keys[0] ?? '']?.type === 'path' ? `./${filled}` : filled]
  })
  const { cwd, user, timeoutMs = DEFAULT_TIMEOUT_MS } = command
  const limits = [timeoutMs, call.timeoutMs ?? 0].filter((ms) => ms > 0)
  return { argv, cwd, user, timeoutMs: limits.length > 0 ? Math.min(...limits) : 0 }
}

const endsOptions = (words: string[]): boolean => words.includes('--')

function argumentsSchemaOf({ args }: NamedCommand): z.ZodType<Record<string, string | number | boolean | undefined>> {
  const entries = Object.entries(args).map(([name, argument]) => {
    const { description, optional, flag, default: fallback } = argument
    const value = valueSchemaOf(argument)
    const schema = fallback !== undefined ? value.default(fallback) : optional || flag ? value.optional() : value
    return [name, description ? schema.describe(description) : schema] as const
  })
  return z.strictObject(Object.fromEntries(entries))
}
