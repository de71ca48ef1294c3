// A template's folder, read for a build.
import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join, relative, resolve } from 'node:path'
import { HutchError } from '../../protocol/errors.js'
import type { TransferPart } from '../../protocol/file-schemas.js'
import type { Packet } from '../../protocol/packets.js'
import { decodeSaved } from '../../protocol/saved-text.js'
import { readTransfer } from '../../protocol/transfer-reader.js'
import { DockerIgnore } from './dockerignore.js'

const MAX_BYTES = 1024 * 1024

export const DOCKERFILES = ['Dockerfile', 'Containerfile']
export const SPEC_FILES = ['template.yaml', 'template.yml']

export interface SavedText {
  name: string
  text: string
}

/** The first of `names` that the folder has, in any letter case. */
export function findFile(folder: string, names: string[]): string | undefined {
  const present = readdirSync(folder).sort()
  const name = names
    .map((wanted) =>
      present.includes(wanted) ? wanted : present.find((one) => one.toLowerCase() === wanted.toLowerCase()),
    )
    .find(Boolean)
  return name && join(folder, name)
}

export function readText(path: string): SavedText {
  const stat = statSync(path)
  if (!stat.isFile()) throw new HutchError('invalid_argument', `${path} is not a file.`, 'Check the path.')
  if (stat.size > MAX_BYTES)
    throw new HutchError('limit_exceeded', `${path} is over 1 MiB.`, 'Move what is long into a file of its own.')
  return { name: basename(path), text: decodeSaved(readFileSync(path)) }
}

/** A name that a template may have, made of any other. */
export const nameFrom = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9_.-]+/g, '-')
    .replace(/^[^a-z0-9]+/, '')
    .slice(0, 48) || 'template'

export class TemplateFolder {
  readonly root: string
  readonly dockerfile: SavedText
  readonly spec: SavedText | undefined
  readonly #ignore: DockerIgnore

  /** `path` may be that of the Dockerfile itself. */
  constructor(path: string, file?: string) {
    const stat = statSync(path, { throwIfNoEntry: false })
    if (!stat) throw new HutchError('not_found', `The folder ${resolve(path)} does not exist.`, 'Check the path.')
    this.root = realpathSync(stat.isDirectory() ? path : dirname(path))
    const dockerfile = file ?? (stat.isDirectory() ? findFile(this.root, DOCKERFILES) : path)
    if (!dockerfile)
      throw new HutchError('not_found', `${this.root} has no Dockerfile.`, '"hutch template init" writes one.')
    const spec = findFile(dirname(dockerfile), SPEC_FILES) ?? findFile(this.root, SPEC_FILES)
    const ignore =
      findFile(dirname(dockerfile), [`${basename(dockerfile)}.dockerignore`]) ?? findFile(this.root, ['.dockerignore'])
    this.dockerfile = readText(dockerfile)
    this.spec = spec ? readText(spec) : undefined
    this.#ignore = new DockerIgnore(ignore ? readText(ignore).text : '')
  }

  /** All that .dockerignore leaves in, apart from Hutch's own home. */
  *context(home: string): Generator<Packet<TransferPart>> {
    const own = relative(this.root, home)
    const skip = (path: string, isFolder: boolean): boolean =>
      path === own || (isFolder ? this.#ignore.excludesAllOf(path) : this.#ignore.excludes(path))
    for (const part of readTransfer(this.root, skip)) {
      if (part.head.type !== 'directory' || !this.#ignore.excludes(part.head.path)) yield part
    }
  }
}
