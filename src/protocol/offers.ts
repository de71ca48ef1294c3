// What a sandbox offers its users: capabilities, and named commands.
import * as z from 'zod'
import { guestPathSchema, timeoutSchema, userSchema, withoutNul } from './schemas.js'

export const OFFERS = ['commands', 'files', 'readOnlyFiles', 'code', 'terminal', 'ports'] as const
export type Offer = (typeof OFFERS)[number]

const letters = (text: string): string => text.toLowerCase().replace(/[^a-z]/g, '')

/** `read-only files` is `readOnlyFiles`. */
const offerSchema = z.preprocess(
  (value) => OFFERS.find((offer) => typeof value === 'string' && letters(offer) === letters(value)) ?? value,
  z.enum(OFFERS),
)
export const offersSchema = z.array(offerSchema).max(64)

const ARGUMENT_TYPES = ['string', 'integer', 'number', 'boolean', 'path', 'url'] as const

const argumentSchema = z.preprocess(
  (value) => (typeof value === 'string' ? { type: value } : value),
  z.strictObject({
    type: z.string().trim().toLowerCase().pipe(z.enum(ARGUMENT_TYPES)).default('string'),
    description: z.string().max(1000).optional(),
    optional: z.boolean().optional(),
    default: z.union([z.string(), z.number(), z.boolean()]).optional(),
    enum: z.array(z.string().max(1000)).min(1).max(256).optional(),
    /** Of a number's value, or a text's length. */
    min: z.number().optional(),
    max: z.number().optional(),
    /** What a boolean stands for when it is true. When it is false, its word is left out. */
    flag: withoutNul(100).optional(),
  }),
)
export type Argument = z.output<typeof argumentSchema>

/** `{name}` in a word of a command. `{{` stands for a brace. */
export const PLACEHOLDER = /\{\{|\{([A-Za-z_][\w-]*)\}/g

export const placeholdersIn = (word: string): string[] =>
  [...word.matchAll(PLACEHOLDER)].flatMap(([, name]) => name ?? [])

/** YAML reads a bare `5` as a number, and a bare `{name}` as a map. */
function asWord(value: unknown): unknown {
  const [first, second] = value && typeof value === 'object' ? Object.entries(value) : []
  if (first?.[1] === null && !second) return `{${first[0]}}`
  return ['number', 'boolean'].includes(typeof value) ? `${value}` : value
}

export const wordsSchema = z
  .array(z.preprocess(asWord, withoutNul(100_000)))
  .min(1)
  .max(1024)

const argvSchema = z.preprocess(
  (value) => (typeof value === 'string' && !/["'\\$`|&;<>()*?]/.test(value) ? value.trim().split(/\s+/) : value),
  z.array(z.unknown(), 'must be a list of words, since no shell reads it').pipe(wordsSchema),
)

/** The options after which these programs take a script. */
const SCRIPT_OPTIONS: [program: RegExp, option: RegExp][] = [
  [/^(ba|da|a|z|k)?sh$|^python[\d.]*$/, /^-[a-z]*c$/],
  [/^(node|perl|ruby)$/, /^(-[ep]|--eval|--print)$/],
]

function scriptsIn(words: string[]): string[] {
  return SCRIPT_OPTIONS.flatMap(([program, option]) => {
    const start = words.findIndex((word) => program.test(word.slice(word.lastIndexOf('/') + 1)))
    const at = start < 0 ? -1 : words.findIndex((word, index) => index > start && option.test(word))
    return at < 0 ? [] : (words.slice(at + 1).find((word) => !word.startsWith('-')) ?? [])
  })
}

const namedCommandSchema = z
  .strictObject({
    description: z.string().max(4000).optional(),
    run: argvSchema,
    args: z.preprocess(
      (value) => value ?? {},
      z.record(z.string().regex(/^[A-Za-z_][\w-]{0,63}$/, 'must be a name such as "max_width"'), argumentSchema),
    ),
    cwd: guestPathSchema.optional(),
    user: userSchema.optional(),
    timeoutMs: timeoutSchema.optional(),
  })
  .superRefine(({ run, args }, context) => {
    const refuse = (message: string, ...path: string[]): void => context.addIssue({ code: 'custom', message, path })
    const used = run.flatMap(placeholdersIn)
    for (const name of used) if (!Object.hasOwn(args, name)) refuse(`has {${name}}, which is not one of args`, 'run')
    for (const name of Object.keys(args))
      if (!used.includes(name)) refuse(`is not used as {${name}} in run`, 'args', name)
    if (placeholdersIn(run[0] ?? '').length > 0) refuse('must name its program itself', 'run')
    for (const name of scriptsIn(run).flatMap(placeholdersIn)) {
      refuse(`has {${name}} inside a script, where it would be code. Pass it after the script, as its argument`, 'run')
    }
    for (const [name, argument] of Object.entries(args)) {
      const { type, enum: choices, flag } = argument
      if (choices && ['integer', 'number', 'boolean'].includes(type))
        refuse('is for a text. Leave "type" out', 'args', name, 'enum')
      if (flag !== undefined && type !== 'boolean') refuse('needs "type: boolean"', 'args', name, 'flag')
      const [issue] = valueSchemaOf(argument).optional().safeParse(argument.default).error?.issues ?? []
      if (issue) refuse(issue.message, 'args', name, 'default')
    }
  })
export type NamedCommand = z.output<typeof namedCommandSchema>

export const namedCommandsSchema = z
  .record(z.string().regex(/^[A-Za-z][\w-]{0,63}$/, 'must be a name such as "run_tests"'), namedCommandSchema)
  .refine((commands) => Object.keys(commands).length <= 128, 'must be 128 at most')
  .refine((commands) => JSON.stringify(commands).length <= 256 * 1024, 'must be 256 KiB at most')

/** What a caller may pass for an argument. */
export function valueSchemaOf({ type, min, max, enum: choices }: Argument): z.ZodType<string | number | boolean> {
  if (type === 'boolean') return z.boolean()
  if (type === 'integer' || type === 'number') {
    const number = type === 'integer' ? z.number().int() : z.number()
    const bounded = min === undefined ? number : number.min(min)
    return max === undefined ? bounded : bounded.max(max)
  }
  if (choices) return z.enum(choices)
  const text = z
    .string()
    .min(min ?? 0)
    .max(Math.min(max ?? Infinity, 30_000))
    .refine((value) => !value.includes('\0'), 'must not hold a NUL character')
  if (type === 'url')
    return text.refine((url) => /^https?:\/\//i.test(url) && URL.canParse(url), 'must be an http or https URL')
  if (type === 'path')
    return text.refine((path) => !/^$|^[/~]|(^|\/)\.\.(\/|$)/.test(path), 'must be a relative path with no ".."')
  return text
}

export const offeringSchema = z.object({
  capabilities: z.array(z.enum(OFFERS)),
  /** Each is ready to be given to a model as a tool. */
  commands: z.array(
    z.object({ name: z.string(), description: z.string(), inputSchema: z.record(z.string(), z.unknown()) }),
  ),
})
export type Offering = z.output<typeof offeringSchema>

export const namedCallSchema = z.strictObject({
  args: z.record(z.string(), z.unknown()).default({}),
  /** It can only shorten the command's own. */
  timeoutMs: timeoutSchema.optional(),
})
