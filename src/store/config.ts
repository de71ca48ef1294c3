// Reading config.yaml.

import { readFileSync, statSync } from 'node:fs'
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml'
import type { z } from 'zod'
import { errnoOf, HutchError } from '../protocol/errors.js'
import { decodeSaved } from '../protocol/saved-text.js'
import { type Config, configSchema } from './config-schema.js'

export type { Config, ProfileConfig } from './config-schema.js'

const MAX_BYTES = 1024 * 1024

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

/** The file need not exist. A mistake is named by line and key, and no value that could be a key is repeated. */
export function readConfig(path: string): Config {
  const file = new ConfigFile(path)
  const parsed = configSchema.safeParse(file.value())
  if (parsed.success) return parsed.data
  const { keys, problem } = mistakeOf(parsed.error.issues[0] as z.core.$ZodIssue)
  throw file.invalid(file.lineOf(keys), problem)
}

export interface Mistake {
  keys: string[]
  problem: string
}

export function mistakesIn(value: unknown): Mistake[] {
  const issues = configSchema.safeParse(value).error?.issues ?? []
  const oneKeyEach = (issue: z.core.$ZodIssue): z.core.$ZodIssue[] =>
    issue.code === 'unrecognized_keys' ? issue.keys.map((key) => ({ ...issue, keys: [key] })) : [issue]
  return issues.flatMap(oneKeyEach).map(mistakeOf)
}

function mistakeOf(issue: z.core.$ZodIssue): Mistake {
  const unknown = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : []
  const keys = [...issue.path.map(String), ...unknown]
  const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message
  return {
    keys,
    problem: `${keys.join('.') || 'the file'}${unknown.length > 0 ? ' is not a setting' : `: ${message}`}.`,
  }
}

export const SETTINGS_HINT = 'docs/configuration.md lists the settings.'

/** The file as YAML, with the place of each key. */
export class ConfigFile {
  readonly document: Document
  readonly #lines = new LineCounter()

  constructor(readonly path: string) {
    const bytes = readIfPresent(path)
    if (bytes.length > MAX_BYTES) throw this.invalid(1, 'the file is over 1 MiB.')
    this.document = parseDocument(decodeSaved(bytes), { lineCounter: this.#lines, prettyErrors: false })
    const [syntax] = this.document.errors
    if (syntax) throw this.invalid(this.#lines.linePos(syntax.pos[0]).line, `${syntax.message}.`)
  }

  value(): unknown {
    try {
      return this.document.toJS()
    } catch (error) {
      throw this.invalid(1, `${HutchError.from(error).message}.`)
    }
  }

  /** The line of a key, or of the nearest one above it that the file has. */
  lineOf(keys: string[]): number {
    if (keys.length === 0) return 1
    const parent = this.document.getIn(keys.slice(0, -1), true)
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && `${key.value}` === keys.at(-1))?.key
      : isSeq(parent) && parent.items[Number(keys.at(-1))]
    return isNode(node) && node.range ? this.#lines.linePos(node.range[0]).line : this.lineOf(keys.slice(0, -1))
  }

  invalid(line: number, problem: string): HutchError {
    return new HutchError('invalid_config', `${this.path}, line ${line || 1}: ${problem}`, SETTINGS_HINT)
  }
}

function readIfPresent(path: string): Buffer {
  try {
    return readFileSync(path)
  } catch (error) {
    if (errnoOf(error) === 'ENOENT') return Buffer.alloc(0)
    throw error
  }
}
