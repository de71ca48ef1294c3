import { randomBytes } from 'node:crypto'
import { closeSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

export const isPartName = (name: string): boolean => /^\.hutch-[0-9a-f]{12}\.part$/.test(name)

/** An unused name beside `path`. */
export const partPathFor = (path: string): string =>
  join(dirname(path), `.hutch-${randomBytes(6).toString('hex')}.part`)

/** A file that takes the place of `path` only once it is whole. It replaces a symlink there, and never follows one. */
export class PartFile implements Disposable {
  readonly fd: number
  readonly #part: string
  #open = true

  constructor(
    private readonly path: string,
    mode: number,
  ) {
    this.#part = partPathFor(path)
    try {
      this.fd = openSync(this.#part, 'wx', mode)
    } catch (error) {
      if (error instanceof Error) error.message = error.message.replace(this.#part, () => path)
      throw error
    }
  }

  write(bytes: Uint8Array): void {
    writeFileSync(this.fd, bytes)
  }

  commit(): void {
    renameSync(this.#part, this.path)
    this.#open = false
    closeSync(this.fd)
  }

  /** Drops the file, unless it was committed. */
  [Symbol.dispose](): void {
    if (!this.#open) return
    this.#open = false
    closeSync(this.fd)
    rmSync(this.#part, { force: true })
  }
}
