// The names of images, and the registries that they stand for.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'

export interface Reference {
  /** A host, with its port if it has one. */
  registry: string
  repository: string
  /** A tag, or a digest. */
  version: string
}

const SYNTAX = /^([^@]+?)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$/

/** `registry` is for a name that has none, and may have a path. The official images are under `library`. */
export function parseReference(text: string, registry: () => string | undefined): Reference {
  const [, name = '', tag = 'latest', digest] = (text.length < 512 && SYNTAX.exec(text)) || []
  const [first = '', ...rest] = name.split('/')
  const isQualified = rest.length > 0 && /[.:]|^localhost$/.test(first)
  const isValid = (isQualified ? rest : [first, ...rest]).every(
    (part) => /^[a-z0-9]([\w.-]*[a-z0-9])?$/.test(part) && !/[A-Z]/.test(part),
  )
  if (!isValid || (isQualified && !(/^[\w.:[\]-]+$/.test(first) && URL.canParse(`https://${first}`)))) {
    throw new HutchError(
      'invalid_argument',
      `"${inline(text)}" is not the name of an image.`,
      'Write it as registry/name:tag, in lower case.',
    )
  }
  if (isQualified) return { registry: first.toLowerCase(), repository: rest.join('/'), version: digest ?? tag }
  const [host, ...path] = registry()?.split('/') ?? []
  if (!host) {
    const hint = 'Name the registry in FROM, or set one for all such names: "hutch config set templates.registry HOST".'
    throw new HutchError('not_found', `"${text}" is no template, and names no registry.`, hint)
  }
  const repository = [...path, ...(rest.length === 0 && path.length === 0 ? ['library'] : []), name].join('/')
  return { registry: host, repository, version: digest ?? tag }
}

/** The registry that this host's Docker or Podman has been given for such names. */
export function hostRegistry(etc = '/etc'): string | undefined {
  const orNothing = <T>(read: () => T): T | undefined => {
    try {
      return read()
    } catch {
      return undefined
    }
  }
  const mirror = orNothing(
    () => new URL(JSON.parse(readFileSync(join(etc, 'docker/daemon.json'), 'utf8'))['registry-mirrors'][0]).host,
  )
  const main = join(etc, 'containers/registries.conf')
  const dropIns = orNothing(() => readdirSync(`${main}.d`).sort())?.map((name) => join(`${main}.d`, name)) ?? []
  const searched = [main, ...dropIns].map((path) =>
    orNothing(() => /^\s*unqualified-search-registries\s*=\s*\[\s*["']([^"']+)/m.exec(readFileSync(path, 'utf8'))?.[1]),
  )
  return mirror ?? searched.findLast(Boolean)
}
