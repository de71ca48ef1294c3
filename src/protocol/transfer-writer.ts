import * as fs from 'node:fs'
import { dirname, join, posix } from 'node:path'
import { HutchError } from './errors.js'
import type { TransferPart, TransferResult } from './file-schemas.js'
import type { Packet } from './packets.js'
import { PartFile, partPathFor } from './part-file.js'
import { inline } from './plain-text.js'
import { leavesFolder } from './workspace.js'

const MAX_ENTRIES = 1_000_000
const MAX_LEFT_OUT = 1000

/**
 * Writes a file or folder at `root` from packets that may be hostile. Each entry goes into a folder that was found to be
 * a real one, and arrives by a rename, which can neither follow a link nor replace a folder. So none lands outside.
 * `root` may not be a link either: an earlier copy could have planted it.
 */
export class TransferWriter implements Disposable {
  readonly #folders = new Set<string>()
  readonly #result: TransferResult = { files: 0, bytes: 0, leftOut: [] }
  #entries = 0
  #current: { file: PartFile; mtimeMs: number } | undefined

  constructor(
    private readonly root: string,
    private readonly maxBytes = Infinity,
  ) {}

  add({ head, body }: Packet<TransferPart>): void {
    if ((head.type === 'data') !== (this.#current !== undefined)) throw malformed()
    if (head.type !== 'data' && ++this.#entries > MAX_ENTRIES) throw tooLarge(`${MAX_ENTRIES} entries`, 'Copy less.')
    switch (head.type) {
      case 'directory':
        this.#makeFolder(head.path, head.mode)
        break
      case 'symlink':
        this.#makeLink(head.path, head.target)
        break
      case 'file':
        this.#current = { file: this.#openFile(head.path, head.mode), mtimeMs: head.mtimeMs }
        this.#append(body, head.more)
        break
      case 'data':
        this.#append(body, head.more)
        break
      case 'left-out':
        if (this.#result.leftOut.length < MAX_LEFT_OUT)
          this.#result.leftOut.push({ path: head.path, reason: head.reason })
    }
  }

  finish(): TransferResult {
    if (this.#current || this.#entries === 0) throw malformed()
    return this.#result
  }

  [Symbol.dispose](): void {
    this.#current?.file[Symbol.dispose]()
  }

  #place(path: string): string {
    if (path === '' && this.#entries === 1) {
      fs.mkdirSync(dirname(this.root), { recursive: true })
      return this.root
    }
    if (leavesFolder(path) || !this.#folders.has(posix.dirname(path)))
      throw unsafe(path, 'it is not in a copied folder')
    return join(this.root, path)
  }

  #makeFolder(path: string, mode: number): void {
    const full = this.#place(path)
    const existing = fs.lstatSync(full, { throwIfNoEntry: false })
    if (existing?.isSymbolicLink()) throw unsafe(full, 'a symlink is in its place')
    if (!existing?.isDirectory()) fs.mkdirSync(full, (mode & 0o777) | 0o700)
    this.#folders.add(path || '.')
  }

  #openFile(path: string, mode: number): PartFile {
    const full = this.#place(path)
    const old = replaceable(full, { isRoot: path === '' })
    const wasPrivate = old?.isFile() && (old.mode & 0o077) === 0
    return new PartFile(full, mode & (wasPrivate ? 0o700 : 0o777))
  }

  #makeLink(path: string, target: string): void {
    if (path === '') throw malformed()
    const full = this.#place(path)
    replaceable(full, { isRoot: false })
    const part = partPathFor(full)
    fs.symlinkSync(target, part)
    try {
      fs.renameSync(part, full)
    } finally {
      fs.rmSync(part, { force: true })
    }
    this.#result.files += 1
  }

  #append(bytes: Buffer, more: boolean): void {
    if (!this.#current) throw malformed()
    const { file, mtimeMs } = this.#current
    this.#result.bytes += bytes.length
    if (this.#result.bytes > this.maxBytes)
      throw tooLarge(`${this.maxBytes} bytes`, 'Raise maxBytes, which in the CLI is --max-size.')
    file.write(bytes)
    if (more) return
    fs.futimesSync(file.fd, new Date(), Math.max(0, mtimeMs) / 1000)
    file.commit()
    this.#current = undefined
    this.#result.files += 1
  }
}

/** What is at `path`, if that may be replaced. A link that the caller named, such as /dev/stdout, may not. */
function replaceable(path: string, { isRoot }: { isRoot: boolean }): fs.Stats | undefined {
  const stat = fs.lstatSync(path, { throwIfNoEntry: false })
  if (!stat || stat.isFile() || (stat.isSymbolicLink() && !isRoot)) return stat
  const what = stat.isDirectory() ? 'a folder' : 'not a regular file'
  throw new HutchError('conflict', `${inline(path)} is ${what}, and was not replaced.`, "Name the file's new path.")
}

const malformed = (): HutchError => new HutchError('io_error', 'The copy was cut off or malformed.', 'Copy it again.')

const tooLarge = (limit: string, hint: string): HutchError =>
  new HutchError('limit_exceeded', `The copy has more than ${limit}.`, hint)

const unsafe = (path: string, why: string): HutchError =>
  new HutchError(
    'unsafe_path',
    `"${inline(path)}" was not written, because ${why}.`,
    'Copy into an empty folder, by its real path.',
  )
