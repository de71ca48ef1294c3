// ghost.yaml. It lies beside the vault and not in it, so that no ghost can change its own rights.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { type Document, isMap, isScalar, YAMLMap } from 'yaml'
import * as z from 'zod'
import { HutchError } from '../protocol/errors.js'
import { type GhostSettings, ghostSettingsSchema, type SettingsChange } from '../protocol/ghosts/settings.js'
import { decodeSaved } from '../protocol/saved-text.js'
import { YamlFile } from '../protocol/yaml-file.js'
import { writePrivate } from '../store/flush.js'

const MAX_BYTES = 256 * 1024
const HINT = 'docs/ghosts.md lists the settings.'

/** A key with nothing after it has its default, and an empty file has no keys. */
const fileSchema = z.preprocess(
  (value) =>
    typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value ?? {}).filter(([key, one]) => one !== null || key === 'network'))
      : value,
  ghostSettingsSchema,
)

/** YAML counts a comment at the top as the first key's, though it is likely to be about the whole file. */
function remove(document: Document, name: string): void {
  const first = isMap(document.contents) && document.contents.items[0]?.key
  if (isScalar(first) && first.value === name && first.commentBefore)
    document.commentBefore = [document.commentBefore, first.commentBefore].filter(Boolean).join('\n')
  document.delete(name)
}

export class SettingsFile {
  readonly #path: string

  constructor(folder: string) {
    this.#path = join(folder, 'ghost.yaml')
  }

  ensure(): void {
    if (!existsSync(this.#path)) writePrivate(this.#path, `# "hutch ghost reload" reads this again. ${HINT}\n`)
  }

  /** As they would be with `changes`. */
  read(changes: SettingsChange = {}): GhostSettings {
    return this.#changed(changes).parse(fileSchema)
  }

  /** Its comments are kept. */
  write(changes: SettingsChange): void {
    const { document } = this.#changed(changes)
    // A line can be added to nothing, and not to `{}`.
    const text = document.toString({ lineWidth: 0 }).replace(/\s*^\{\}\n$/m, '\n')
    // It may be a link into someone's dotfiles.
    writePrivate(realpathSync(this.#path), text)
  }

  #changed(changes: SettingsChange): YamlFile {
    const file = this.#open()
    const { document } = file
    if (file.value() === null) document.contents = new YAMLMap()
    for (const [name, value] of isMap(document.contents) ? Object.entries(changes) : []) {
      if (value === null) remove(document, name)
      else if (value !== undefined) document.set(name, typeof value === 'object' ? document.createNode(value) : value)
    }
    return file
  }

  #open(): YamlFile {
    const size = statSync(this.#path, { throwIfNoEntry: false })?.size
    if (size !== undefined && size <= MAX_BYTES)
      return new YamlFile(this.#path, decodeSaved(readFileSync(this.#path)), HINT)
    throw new HutchError('invalid_config', `${this.#path} is ${size ? 'over 256 KiB' : 'missing'}.`, HINT)
  }
}
