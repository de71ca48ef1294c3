// What may come back from a guest into a vault.
import { posix } from 'node:path'
import { MODES, type Mode } from '../../protocol/workspace.js'

export const MAX_VAULT = { fileBytes: 10 * 2 ** 20, bytes: 256 * 2 ** 20, files: 10_000 }

/** Keeps count of a vault's size while files are let in. */
export class Checks {
  readonly #sizes: Map<string, number>
  #bytes = 0

  constructor(present: { path: string; size: number }[]) {
    this.#sizes = new Map(present.map(({ path, size }) => [path, size]))
    for (const { size } of present) this.#bytes += size
  }

  /** Why a change may not be made. If it may, it is counted. */
  refusal(path: string, file: { mode: Mode; bytes: Buffer } | null): string | undefined {
    const growth = (file?.bytes.length ?? 0) - (this.#sizes.get(path) ?? 0)
    if (file) {
      const name = posix.basename(path)
      if (file.mode === MODES.symlink) return 'it is a symlink'
      // With a HEAD, a folder can pass for a repository, whose settings the owner's git would obey.
      if (/^\.git(attributes|modules)$/i.test(name) || name === 'HEAD') return 'git would act on it'
      if (/\p{Cc}/u.test(path)) return 'its name has a control character'
      if (file.bytes.length > MAX_VAULT.fileBytes) return 'it is over 10 MiB'
      if (growth > 0 && this.#bytes + growth > MAX_VAULT.bytes) return 'the vault would be over 256 MiB'
      if (!this.#sizes.has(path) && this.#sizes.size >= MAX_VAULT.files) return 'the vault has 10,000 files'
      this.#sizes.set(path, file.bytes.length)
    } else this.#sizes.delete(path)
    this.#bytes += growth
    return undefined
  }
}
