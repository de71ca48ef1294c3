import { randomBytes } from 'node:crypto'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'

let prefix = ''

/** In a cluster, each id begins with its worker's number, by which a gateway routes it. Elsewhere this is empty. */
export const idPrefix = (): string => prefix

export function setIdPrefix(given: string): void {
  prefix = given
}

/** An opaque id. It is hex, so it is safe in a path, a URL and a host name, and is never taken for a flag. */
export const newId = (): string => prefix + randomBytes(6).toString('hex')

/** The one thing whose id starts with `reference`. */
export function findByPrefix<T>(reference: string, matching: (prefix: string) => T[], noun: string, hint: string): T {
  const prefix = reference.trim().toLowerCase()
  const [found, another] = prefix ? matching(prefix) : []
  if (!found) throw new HutchError('not_found', `There is no ${noun} "${inline(reference)}".`, hint)
  if (!another) return found
  throw new HutchError('invalid_argument', `More than one ${noun} starts with "${prefix}".`, 'Give more of the id.')
}
