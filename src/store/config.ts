import { readFileSync, statSync } from 'node:fs'
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml'
import { z } from 'zod'
import { errnoOf, HutchError } from '../protocol/errors.js'
import { LIMIT_SCHEMAS } from '../protocol/sandbox-api.js'
import { BACKEND_NAMES } from '../protocol/sandbox-names.js'
import { MAX_TIMEOUT_MS } from '../protocol/schemas.js'

const MAX_BYTES = 1024 * 1024

const word = <const Words extends [string, ...string[]]>(...words: Words) =>
  z.string().trim().toLowerCase().pipe(z.enum(words))

/** A heading with nothing under it, which YAML reads as null, is an empty section. */
const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess((value) => value ?? {}, z.strictObject(shape))

const profileSchema = section({
  api: word('anthropic', 'openai-chat', 'openai-responses').optional(),
  baseUrl: z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }).optional(),
  apiKey: z
    .string()
    .trim()
    .regex(/^env:[A-Za-z_]\w*$/, 'must be a reference such as env:MY_KEY, never the key itself')
    .optional(),
  thinking: word('low', 'medium', 'high').optional(),
  maxOutputTokens: z.number().int().positive().optional(),
})
export type ProfileConfig = z.output<typeof profileSchema>

const configSchema = section({
  model: z.string().trim().min(1).optional(),
  providers: z.preprocess((value) => value ?? {}, z.record(z.string().regex(/^[\w.-]+$/), profileSchema)),
  session: section({
    sudo: z.boolean().default(false),
    maxSteps: z.number().int().positive().max(10_000).default(100),
    turnTimeoutMs: z.number().int().positive().max(MAX_TIMEOUT_MS).default(3_600_000),
  }),
  sandbox: section({
    backend: word(...BACKEND_NAMES).default('vm'),
    cpus: LIMIT_SCHEMAS.cpus.optional(),
    memoryMiB: LIMIT_SCHEMAS.memoryMiB.default(1024),
    diskMiB: LIMIT_SCHEMAS.diskMiB.default(8192),
  }),
  capacity: section({
    sandboxes: z.number().int().positive().default(128),
    memoryMiB: z.number().int().positive().optional(),
    waitMs: z.number().int().nonnegative().max(MAX_TIMEOUT_MS).default(5000),
  }),
  pool: section({
    size: z.number().int().min(0).max(64).default(2),
    memoryMiB: z.number().int().nonnegative().default(2048),
    idleMs: z.number().int().positive().default(300_000),
  }),
  saved: section({
    maxAgeDays: z.number().nonnegative().default(30),
    maxMiB: z.number().int().nonnegative().default(20_480),
  }),
  vm: section({
    accelerator: word('auto', 'kvm', 'hvf', 'emulation').default('auto'),
    confine: z.boolean().default(true),
  }),
})
export type Config = z.output<typeof configSchema>

/** Gives the file's settings as they are now, and parses it only when it has changed. */
export function configReader(path: string): () => Config {
  let last: { stamp: string; config: Config } | undefined
  return () => {
    const stat = statSync(path, { throwIfNoEntry: false, bigint: true })
    const stamp = `${stat?.ino}:${stat?.size}:${stat?.ctimeNs}`
    if (last?.stamp !== stamp) last = { stamp, config: readConfig(path) }
    return last.config
  }
}

/** Reads config.yaml, which need not exist. A mistake is named by line and key, and its value is never repeated. */
export function readConfig(path: string): Config {
  const lineCounter = new LineCounter()
  const invalid = (offset: number, problem: string): HutchError =>
    new HutchError(
      'invalid_config',
      `${path}, line ${lineCounter.linePos(offset).line || 1}: ${problem}`,
      'docs/configuration.md lists the settings.',
    )

  const bytes = readIfPresent(path)
  if (bytes.length > MAX_BYTES) throw invalid(0, 'the file is over 1 MiB.')
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)]
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n')
  const document = parseDocument(text, { lineCounter, prettyErrors: false })
  const [syntax] = document.errors
  if (syntax) throw invalid(syntax.pos[0], `${syntax.message}.`)

  let value: unknown
  try {
    value = document.toJS()
  } catch (error) {
    throw invalid(0, `${HutchError.from(error).message}.`)
  }
  const parsed = configSchema.safeParse(value)
  if (parsed.success) return parsed.data
  const issue = parsed.error.issues[0] as z.core.$ZodIssue
  const unknown = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : []
  const keys = [...issue.path.map(String), ...unknown]
  const problem = unknown.length > 0 ? ' is not a setting' : `: ${issue.message}`
  throw invalid(offsetOf(document, keys), `${keys.join('.') || 'the file'}${problem}.`)
}

function offsetOf(document: Document, keys: string[]): number {
  const parent = document.getIn(keys.slice(0, -1), true)
  const pair = isMap(parent) ? parent.items.find(({ key }) => isScalar(key) && key.value === keys.at(-1)) : undefined
  return (isNode(pair?.key) && pair.key.range?.[0]) || 0
}

function readIfPresent(path: string): Buffer {
  try {
    return readFileSync(path)
  } catch (error) {
    if (errnoOf(error) === 'ENOENT') return Buffer.alloc(0)
    throw error
  }
}
