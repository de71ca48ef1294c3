import { closeSync, openSync, readSync, writeSync } from 'node:fs'

const scratch = Buffer.allocUnsafeSlow(256)

/** A short file of /proc or /sys that every command needs, and that is therefore kept open. */
export class KernelFile {
  readonly #fd: number

  constructor(path: string, flags: 'r' | 'r+') {
    this.#fd = openSync(path, flags)
  }

  read(): string {
    return scratch.toString('latin1', 0, readSync(this.#fd, scratch, 0, scratch.length, 0))
  }

  write(text: string): void {
    writeSync(this.#fd, text)
  }

  close(): void {
    closeSync(this.#fd)
  }
}
