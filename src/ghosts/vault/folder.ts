import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { HutchError } from '../../protocol/errors.js'
import type { Version } from '../../protocol/merge/reconcile.js'
import { lstat } from '../../protocol/merge/transaction.js'
import { PartFile, partPathFor } from '../../protocol/part-file.js'
import { inline } from '../../protocol/plain-text.js'
import { decodeSaved } from '../../protocol/saved-text.js'
import { ancestorsOf, MODES, modeOf, pathProblem } from '../../protocol/workspace.js'

/** Of a file that is read for a prompt. */
const MAX_TEXT_BYTES = 2 ** 20

/** The files of a vault. No symlink is ever followed, and every step is synchronous. */
export class Folder {
  readonly #touched = new Set<string>()

  constructor(private readonly root: string) {}

  /** Null if there is no file, and nothing if there can be none: a folder is there, or a file is above it. */
  get(path: string): Version | undefined {
    if (pathProblem(path)) return undefined
    for (const folder of ancestorsOf(path)) {
      const above = lstat(join(this.root, folder))
      if (!above?.isDirectory()) return above ? undefined : null
    }
    const full = join(this.root, path)
    const stat = lstat(full)
    const mode = stat && modeOf(stat.mode)
    if (!mode) return stat ? undefined : null
    return { mode, bytes: mode === MODES.symlink ? fs.readlinkSync(full, 'buffer') : fs.readFileSync(full) }
  }

  set(path: string, version: Version): void {
    if (this.get(path) === undefined) {
      const problem = pathProblem(path) ?? 'a folder is there, or a file is above it'
      throw new HutchError('unsafe_path', `The vault can have no file ${inline(path)}: ${problem}.`, 'Choose another.')
    }
    const full = join(this.root, path)
    this.#touched.add(path)
    if (!version) return void this.#remove(path)
    fs.mkdirSync(dirname(full), { recursive: true })
    if (version.mode === MODES.symlink) {
      const link = partPathFor(full)
      fs.symlinkSync(version.bytes, link)
      return void fs.renameSync(link, full)
    }
    using file = new PartFile(full, version.mode === MODES.executable ? 0o777 : 0o666)
    file.write(version.bytes)
    file.commit()
  }

  /** A file at the top, under the letter case that it was saved with. */
  spell(name: string): string {
    const names = fs.readdirSync(this.root)
    return names.includes(name) ? name : (names.find((one) => one.toLowerCase() === name.toLowerCase()) ?? name)
  }

  /** Empty if it is not a plain file. */
  text(path: string): string {
    const version = this.get(path)
    return version && version.mode !== MODES.symlink ? decodeSaved(version.bytes.subarray(0, MAX_TEXT_BYTES)) : ''
  }

  setText(path: string, text: string): void {
    this.set(path, { mode: MODES.file, bytes: Buffer.from(text) })
  }

  /** The paths that have been set since the last call. */
  takeTouched(): string[] {
    const paths = [...this.#touched]
    this.#touched.clear()
    return paths
  }

  /** As git does, with the folders that this empties. */
  #remove(path: string): void {
    fs.rmSync(join(this.root, path), { force: true })
    for (const folder of ancestorsOf(path).reverse()) {
      const full = join(this.root, folder)
      if (!lstat(full) || fs.readdirSync(full).length > 0) return
      fs.rmdirSync(full)
    }
  }
}
