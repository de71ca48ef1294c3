import { HutchError } from '../../protocol/errors.js'
import type { Variables } from '../../protocol/network-api.js'
import type { Config } from '../../store/config.js'
import type { Fetch } from '../outbound/outbound.js'

/** What a source may draw on to open its store. */
export interface Context {
  /** Those of the calling client. Unattended work has none. */
  variables: Variables
  settings: Config['credentials']
  fetch: Fetch
  /** Follows a reference of the settings. */
  read(reference: string): Promise<string>
  signal: AbortSignal
}

/** Where credentials are kept. */
export interface CredentialSource {
  /** Nothing if it has none of that name. */
  read(name: string, context: Context): Promise<string | undefined>
}

/** A source that Hutch writes to as well. */
export interface CredentialStore extends CredentialSource {
  write(name: string, value: string): Promise<void>
  remove(name: string): Promise<void>
}

/** `problem` ends a sentence that begins with the reference. */
export const sourceError = (problem: string, hint: string): HutchError =>
  new HutchError('credential_error', problem, hint)

/** Splits `name#field`. */
export function splitField(name: string): [name: string, field: string | undefined] {
  const at = name.indexOf('#')
  return at < 0 ? [name, undefined] : [name.slice(0, at), name.slice(at + 1)]
}

/** One field of a secret that is a JSON object, or with no `field` all of it. */
export function pickField(text: string | undefined, field: string | undefined): string | undefined {
  if (text === undefined || field === undefined) return text
  try {
    return textAt(JSON.parse(text), field)
  } catch {
    throw sourceError('it is not JSON, and so has no fields', `Leave out "#${field}".`)
  }
}

export function valueAt(value: unknown, ...keys: string[]): unknown {
  const step = (outer: unknown, key: string): unknown =>
    typeof outer === 'object' && outer !== null && Object.hasOwn(outer, key) ? Reflect.get(outer, key) : undefined
  return keys.reduce(step, value)
}

export function textAt(value: unknown, ...keys: string[]): string | undefined {
  const found = valueAt(value, ...keys)
  return typeof found === 'string' || typeof found === 'number' ? `${found}` : undefined
}

/** A body that is not JSON is as good as none. A parser's complaint would quote it. */
export const jsonOf = (response: Response): Promise<unknown> => response.json().catch(() => undefined)
