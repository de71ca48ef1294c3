import { createHash } from 'node:crypto'
import { lstatSync, readFileSync, readlinkSync, realpathSync, type Stats, statSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import type { HistoryLimits } from '../../protocol/git/limits.js'
import { isPlainBranch } from '../../protocol/git/names.js'
import { type ObjectFormat, objectId } from '../../protocol/git/objects.js'
import { encodePacket, type Packet } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import type { LeftOut, SourceEnd, SourceFile, SourcePart } from '../../protocol/schemas.js'
import type { Baseline } from '../../protocol/sync-api.js'
import { ignoreTest, matcherOf, walk } from '../../protocol/walk.js'
import {
  ancestorsOf,
  MAX_FILE_BYTES,
  MAX_WITHHELD,
  modeOf,
  pathProblem,
  requireTreeSize,
} from '../../protocol/workspace.js'
import { type Checkout, checkoutOf } from './checkout.js'
import type { Exclusions } from './history/filter.js'
import { readHistory } from './history/history.js'
import { type HistoryOption, historyLimits } from './history/options.js'
import { inheritedRules } from './inherited-rules.js'
import { listProject } from './listing.js'
import { holdsSecret, isSecretName } from './secrets.js'

const SECRET = 'it looks like a secret'
const UNREADABLE = 'it cannot be read'
const BATCH_BYTES = 256 * 1024

export interface ScanOptions {
  /** Patterns of files to take although they are ignored or look like secrets. */
  include: string[]
  /** A folder never to take: Hutch's own home. */
  exclude: string
  history?: HistoryOption | undefined
}

/** The files of the owner's folder that go into a sandbox. It only ever reads. */
export class Source {
  readonly leftOut: LeftOut[] = []
  readonly #files: { path: string; stat: Stats; forced: boolean }[] = []
  readonly #realFolders = new Map<string, boolean>()
  #unmatched: string[] = []
  #ignoreRules: string[] = []
  readonly #options: { include: string[]; history: HistoryLimits }
  readonly #wanted: ReturnType<typeof matcherOf>
  readonly #home: string
  #checkout: Checkout | undefined
  #historyNotice: string | undefined

  private constructor(
    readonly root: string,
    { include, exclude, history }: ScanOptions,
  ) {
    this.#options = { include, history: historyLimits(history) }
    this.#wanted = matcherOf(include.map(anchored))
    this.#home = `${relative(root, exclude)}/`
  }

  /** Lists the files and checks the limits, before anything is started. */
  static async scan(dir: string, options: ScanOptions): Promise<Source> {
    const { include } = options
    const stat = statSync(dir, { throwIfNoEntry: false })
    if (!stat) throw new HutchError('not_found', `The folder ${resolve(dir)} does not exist.`, 'Check the path.')
    if (!stat.isDirectory()) throw new HutchError('invalid_argument', `${resolve(dir)} is not a folder.`, 'Name one.')
    const source = new Source(realpathSync(dir), options)
    const { root } = source

    const [listed, ignoreRules, checkout] = await Promise.all([
      listProject(root, (path) => source.leftOut.push({ path: path || '.', reason: UNREADABLE })),
      inheritedRules(root),
      checkoutOf(root),
    ])
    source.#ignoreRules = ignoreRules
    source.#checkout = checkout
    const everything = include.length > 0 ? [...walk(root, { all: true, onUnreadable() {} })] : []
    const forced = new Set(everything.filter((path) => source.#wanted.ignores(path)))
    source.#unmatched = include.filter(
      (pattern) => matcherOf(anchored(pattern)).filter([...forced]).length === forced.size,
    )

    let bytes = 0
    for (const path of [...new Set([...listed, ...forced])].sort()) {
      if (!path.startsWith(source.#home)) bytes += source.#consider(path, forced.has(path))
      requireTreeSize(root, source.#files.length, bytes)
    }
    return source
  }

  /** The plain files, without the symlinks. */
  get paths(): string[] {
    return this.#files.flatMap(({ path, stat }) => (stat.isFile() ? path : []))
  }

  /** The copy as packets, read as they are asked for. */
  async *packets(): AsyncGenerator<Buffer> {
    const { include, history } = this.#options
    const format = (history.commits > 0 && this.#checkout?.format) || 'sha1'
    const copied = new Map<string, string>()
    yield encodePacket({ settings: { include, history, format } } satisfies SourcePart)
    yield* batched(this.#contents(format, copied))
    yield* batched(await this.#end(format, copied, {}))
  }

  /** The same for a sync: only what differs from `baseline`. */
  async *packetsSince({ files, settings, commits }: Baseline): AsyncGenerator<Buffer> {
    const versions = new Map(files.map(([path, mode, hash]) => [path, `${mode} ${hash}`]))
    const copied = new Map<string, string>()
    const isWanted = ({ head, body }: Packet<SourceFile>): boolean =>
      versions.get(head.path) !== `${modeOf(head.mode)} ${createHash('sha256').update(body).digest('hex')}`
    yield* batched(this.#contents(settings.format, copied, isWanted))
    // A file that has only become excluded is not deleted. The sandbox keeps the version that it has.
    const gone = files.filter(([path]) => !copied.has(path) && this.#isGone(path))
    yield* batched(gone.map(([path]) => ({ head: { gone: path }, body: Buffer.alloc(0) })))
    yield* batched(await this.#end(settings.format, copied, commits))
  }

  /** What the owner should know about the copy. Complete once `packets` has been read. */
  notices(): string[] {
    const reasons = [...new Set(this.leftOut.map(({ reason }) => reason))]
    const leftOut = reasons.map((reason) => {
      const paths = this.leftOut.filter((file) => file.reason === reason).map(({ path }) => inline(path))
      const names = paths.slice(0, 20).join(', ') + (paths.length > 20 ? ` and ${paths.length - 20} more` : '')
      const remedy = reason === SECRET ? ' To copy one in, name it with --include PATTERN (in the SDK, include).' : ''
      return `Left out because ${reason}: ${names}.${remedy}`
    })
    return [
      ...leftOut,
      ...(this.#historyNotice ? [this.#historyNotice] : []),
      ...this.#unmatched.map((pattern) => `No file matches the pattern to include, ${inline(pattern)}.`),
    ]
  }

  /** Notes in `copied` each file that is taken, with its id if a history is to follow. */
  *#contents(
    format: ObjectFormat,
    copied: Map<string, string>,
    isWanted: (file: Packet<SourceFile>) => boolean = () => true,
  ): Generator<Packet<SourceFile>> {
    for (const { path, stat, forced } of this.#files) {
      const body = this.#read(path, stat)
      if (!body) continue
      if (!forced && holdsSecret(path, body)) this.leftOut.push({ path, reason: SECRET })
      else {
        copied.set(path, this.#historyIn(format) ? objectId(format, 'blob', body) : '')
        const file = { head: { path, mode: stat.mode }, body }
        if (isWanted(file)) yield file
      }
    }
  }

  /** The history, which must wait until it is known what the copy has, and the last packet. */
  async #end(
    format: ObjectFormat,
    copied: Map<string, string>,
    known: Baseline['commits'],
  ): Promise<Packet<SourcePart>[]> {
    const checkout = this.#historyIn(format)
    const history = checkout && (await readHistory(checkout, this.#options.history, this.#exclusions(copied), known))
    this.#historyNotice = history?.notice
    const end: SourceEnd = {
      ignoreRules: this.#ignoreRules,
      withheld: this.leftOut.slice(0, MAX_WITHHELD).map(({ path }) => path),
      commit: this.#checkout?.commit,
      branch: checkout?.branch && isPlainBranch(checkout.branch) ? checkout.branch : undefined,
      head: history?.head,
    }
    return [...(history?.objects ?? []), { head: end, body: Buffer.alloc(0) }]
  }

  #historyIn(format: ObjectFormat): Checkout | undefined {
    return this.#options.history.commits > 0 && this.#checkout?.format === format ? this.#checkout : undefined
  }

  #exclusions(copied: Map<string, string>): Exclusions {
    const reasons = new Map(this.leftOut.map(({ path, reason }) => [path, reason]))
    const isIgnored = ignoreTest(this.root, this.#ignoreRules)
    return {
      copied,
      holdsSecret: (path, bytes) => holdsSecret(path, bytes) && !this.#wanted.ignores(path),
      ofPath: (path) => {
        if (reasons.get(path) === SECRET) return 'secret'
        const isWithheld = [path, ...ancestorsOf(path)].some((name) => reasons.has(name))
        if (isWithheld || pathProblem(path) || path.startsWith(this.#home)) return 'excluded'
        if (this.#wanted.ignores(path)) return undefined
        if (isSecretName(path)) return 'secret'
        return !copied.has(path) && isIgnored(path) ? 'excluded' : undefined
      },
    }
  }

  #isGone(path: string): boolean {
    try {
      if (pathProblem(path)) return false
      if (!ancestorsOf(path).every((folder) => this.#isRealFolder(folder))) return true
      return !modeOf(lstatSync(join(this.root, path), { throwIfNoEntry: false })?.mode ?? 0)
    } catch {
      return false
    }
  }

  /** Takes the file, or says why not. Returns how many bytes it adds. */
  #consider(path: string, forced: boolean): number {
    const leave = (reason: string): number => {
      this.leftOut.push({ path, reason })
      return 0
    }
    const problem = pathProblem(path)
    if (problem) return leave(problem)
    try {
      // git still lists a file whose folder has become a symlink. What that leads to is not the project's.
      if (!ancestorsOf(path).every((folder) => this.#isRealFolder(folder))) return 0
      const stat = lstatSync(join(this.root, path), { throwIfNoEntry: false })
      if (!stat || !modeOf(stat.mode)) return 0
      if (!forced && stat.isFile() && isSecretName(path)) return leave(SECRET)
      if (stat.size > MAX_FILE_BYTES) return leave(`it is over ${MAX_FILE_BYTES >> 20} MiB`)
      this.#files.push({ path, stat, forced })
      return stat.size
    } catch {
      return leave(UNREADABLE)
    }
  }

  #isRealFolder(folder: string): boolean {
    const isReal =
      this.#realFolders.get(folder) ?? !!lstatSync(join(this.root, folder), { throwIfNoEntry: false })?.isDirectory()
    this.#realFolders.set(folder, isReal)
    return isReal
  }

  #read(path: string, stat: Stats): Buffer | undefined {
    try {
      return stat.isSymbolicLink() ? readlinkSync(join(this.root, path), 'buffer') : readFileSync(join(this.root, path))
    } catch (error) {
      if (errnoOf(error) !== 'ENOENT') this.leftOut.push({ path, reason: UNREADABLE })
      return undefined
    }
  }
}

const anchored = (pattern: string): string => pattern.replace(/^\.\//, '/')

function* batched(packets: Iterable<Packet<unknown>>): Generator<Buffer> {
  let batch: Buffer[] = []
  let size = 0
  for (const { head, body } of packets) {
    const packet = encodePacket(head, body)
    batch.push(packet)
    size += packet.length
    if (size < BATCH_BYTES) continue
    yield Buffer.concat(batch)
    batch = []
    size = 0
  }
  if (size > 0) yield Buffer.concat(batch)
}
