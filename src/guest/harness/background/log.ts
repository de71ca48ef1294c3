import * as fs from 'node:fs'

/** In memory, so a log goes when its process does: none is left to look as if a stopped sandbox's command still ran. */
const FOLDER = '/run/hutch-logs'

const MAX_LOG_BYTES = 512 * 1024

/** A command's output, as text that read_file takes. When it is full, its older half is dropped. */
export class Log {
  readonly path: string
  readonly #fd: number
  readonly #decoder = new TextDecoder()
  #size = 0
  /** How much of `#size` is the line that tells of the cut. */
  #markSize = 0
  #cutBytes = 0
  #endsLine = true

  constructor(pid: number) {
    this.path = `${FOLDER}/${pid}.log`
    fs.mkdirSync(FOLDER, { recursive: true, mode: 0o755 })
    this.#fd = fs.openSync(this.path, 'w+', 0o644)
  }

  append(bytes: Buffer): void {
    this.#write(this.#decoder.decode(bytes, { stream: true }).replaceAll('\0', '\ufffd'))
  }

  /** Makes `status` its last line. */
  end(status: string): void {
    this.#write(`${this.#endsLine ? '' : '\n'}${status}\n`)
    fs.closeSync(this.#fd)
  }

  remove(): void {
    fs.rmSync(this.path, { force: true })
  }

  #write(text: string): void {
    if (text === '') return
    this.#endsLine = text.endsWith('\n')
    const bytes = Buffer.from(text)
    try {
      if (this.#size + bytes.length > MAX_LOG_BYTES) this.#cut(bytes)
      else this.#size += fs.writeSync(this.#fd, bytes, 0, bytes.length, this.#size)
    } catch {
      // Something else has filled /run. The command goes on without this piece of its log.
    }
  }

  #cut(added: Buffer): void {
    const old = Buffer.alloc(this.#size - this.#markSize)
    fs.readSync(this.#fd, old, 0, old.length, this.#markSize)
    const all = Buffer.concat([old, added])
    let start = all.length - MAX_LOG_BYTES / 2
    while (((all[start] ?? 0) & 0xc0) === 0x80) start += 1
    this.#cutBytes += start
    const mark = Buffer.from(`[… ${this.#cutBytes} earlier bytes cut …]\n`)
    this.#size = fs.writevSync(this.#fd, [mark, all.subarray(start)], 0)
    this.#markSize = mark.length
    fs.ftruncateSync(this.#fd, this.#size)
  }
}
