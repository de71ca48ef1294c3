// E2B names a template or a snapshot `team/name:tag`. Hutch has a name for each tag: `name--tag`, or `name` for the default.
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import { nameSchema } from '../../protocol/schemas.js'
import { unsupported } from './failures.js'

export const DEFAULT_TAG = 'default'

const ALIASES = new Map([['code-interpreter-v1', 'code-interpreter']])

const HOSTED = ['mcp-gateway', 'devcontainer', 'desktop']

/** For a name that no template here has. */
export function refuseHosted(name: string): void {
  if (HOSTED.includes(name)) throw unsupported(`template "${name}"`, 'Build one that has what you need, from base.')
}

export interface Reference {
  name: string
  tag: string | undefined
}

export function parseReference(text: string): Reference {
  const [name = '', tag] = text.trim().toLowerCase().replace(/^.*\//, '').split(/:(.*)/s)
  return { name: ALIASES.get(name) ?? name, tag }
}

export const joined = ({ name, tag = DEFAULT_TAG }: Reference): string =>
  tag === DEFAULT_TAG ? name : `${name}--${tag}`

export const ownNameOf = (text: string): string => joined(parseReference(text))

export function referenceTo(ownName: string): { name: string; tag: string } {
  const [, name = ownName, tag = DEFAULT_TAG] = /^(.+?)--(.+)$/.exec(ownName) ?? []
  return { name, tag }
}

/** For a name that is about to be given. */
export function validName(reference: Reference): string {
  const { data, error } = nameSchema.safeParse(joined(reference))
  if (data) return data
  const message = inline(`The name "${reference.name}", with its tag, ${error?.issues[0]?.message}.`)
  throw new HutchError('invalid_argument', message, 'Choose another.')
}
