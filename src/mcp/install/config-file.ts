import { isUtf8 } from 'node:buffer'
import * as fs from 'node:fs'
import { dirname, resolve } from 'node:path'
import { HutchError } from '../../protocol/errors.js'
import { PartFile } from '../../protocol/part-file.js'
import { inline } from '../../protocol/plain-text.js'

const BOM = '\ufeff'

/** Claude Code keeps its history in the same file. */
const MAX_BYTES = 64 * 2 ** 20

/** Another program's file, which may not be there yet. It is replaced whole or not at all, behind any symlink. */
export class ConfigFile {
  /** Without its BOM. */
  readonly text: string
  readonly #bom: string
  readonly #stat: fs.Stats | undefined

  constructor(readonly path: string) {
    this.#stat = fs.statSync(path, { throwIfNoEntry: false })
    if (this.#stat && !this.#stat.isFile()) throw this.refusal('is not a file.', 'Name another with --file.')
    if ((this.#stat?.size ?? 0) > MAX_BYTES) throw this.refusal('is over 64 MiB.', 'Add the server by hand.')
    const bytes = this.#stat ? fs.readFileSync(path) : Buffer.alloc(0)
    if (!isUtf8(bytes) || bytes.includes(0))
      throw this.refusal('is not text in UTF-8.', 'Save it as that, and try again.')
    const whole = bytes.toString()
    this.#bom = whole.startsWith(BOM) ? BOM : ''
    this.text = whole.slice(this.#bom.length)
  }

  refusal(problem: string, hint: string): HutchError {
    return new HutchError('invalid_config', `${inline(this.path)} ${problem}`, `It is as it was. ${hint}`)
  }

  /** It keeps its mode and its owner. A new one is private, since clients keep tokens in it. */
  replace(text: string): void {
    const path = behindLinks(this.path)
    // A rename would replace even a file that its owner has made read-only.
    if (this.#stat) fs.accessSync(path, fs.constants.W_OK)
    fs.mkdirSync(dirname(path), { recursive: true })
    using file = new PartFile(path, 0o600)
    file.write(Buffer.from(this.#bom + text))
    if (this.#stat) {
      fs.fchownSync(file.fd, this.#stat.uid, this.#stat.gid)
      fs.fchmodSync(file.fd, this.#stat.mode)
    }
    fs.fsyncSync(file.fd)
    file.commit()
  }
}

/** Unlike `realpath`, it also follows a link to a file that is yet to be made. A loop has failed to be read by now. */
function behindLinks(path: string): string {
  if (!fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path
  return behindLinks(resolve(fs.realpathSync(dirname(path)), fs.readlinkSync(path)))
}
