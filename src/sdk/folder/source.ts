import { lstatSync, readFileSync, readlinkSync, realpathSync, type Stats, statSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import { encodePacket } from '../../protocol/packets.js'
import { inline } from '../../protocol/plain-text.js'
import type { LeftOut, SourceContext } from '../../protocol/schemas.js'
import { matcherOf, walk } from '../../protocol/walk.js'
import {
  ancestorsOf,
  MAX_FILE_BYTES,
  MAX_WITHHELD,
  modeOf,
  pathProblem,
  requireTreeSize,
} from '../../protocol/workspace.js'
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
}

/** The files of the owner's folder that go into a sandbox. It only ever reads. */
export class Source {
  readonly leftOut: LeftOut[] = []
  readonly #files: { path: string; stat: Stats; forced: boolean }[] = []
  readonly #realFolders = new Map<string, boolean>()
  #unmatched: string[] = []
  #ignoreRules: string[] = []

  private constructor(readonly root: string) {}

  /** Lists the files and checks the limits, before anything is started. */
  static async scan(dir: string, { include, exclude }: ScanOptions): Promise<Source> {
    const stat = statSync(dir, { throwIfNoEntry: false })
    if (!stat) throw new HutchError('not_found', `The folder ${resolve(dir)} does not exist.`, 'Check the path.')
    if (!stat.isDirectory()) throw new HutchError('invalid_argument', `${resolve(dir)} is not a folder.`, 'Name one.')
    const source = new Source(realpathSync(dir))
    const { root } = source

    const [listed, ignoreRules] = await Promise.all([
      listProject(root, (path) => source.leftOut.push({ path: path || '.', reason: UNREADABLE })),
      inheritedRules(root),
    ])
    source.#ignoreRules = ignoreRules
    const everything = include.length > 0 ? [...walk(root, { all: true, onUnreadable() {} })] : []
    const patterns = include.map((pattern) => pattern.replace(/^\.\//, '/'))
    const wanted = matcherOf(patterns)
    const forced = new Set(everything.filter((path) => wanted.ignores(path)))
    source.#unmatched = include.filter(
      (_, at) => matcherOf(patterns[at] ?? '').filter([...forced]).length === forced.size,
    )

    const home = `${relative(root, exclude)}/`
    let bytes = 0
    for (const path of [...new Set([...listed, ...forced])].sort()) {
      if (!path.startsWith(home)) bytes += source.#consider(path, forced.has(path))
      requireTreeSize(root, source.#files.length, bytes)
    }
    return source
  }

  /** The plain files, without the symlinks. */
  get paths(): string[] {
    return this.#files.flatMap(({ path, stat }) => (stat.isFile() ? path : []))
  }

  /** The files as packets, read as they are asked for. */
  *packets(): Generator<Buffer> {
    let batch: Buffer[] = []
    let size = 0
    for (const { path, stat, forced } of this.#files) {
      const bytes = this.#read(path, stat)
      if (bytes && !forced && holdsSecret(path, bytes)) this.leftOut.push({ path, reason: SECRET })
      else if (bytes) {
        batch.push(encodePacket({ path, mode: stat.mode }, bytes))
        size += bytes.length + path.length
      }
      if (size < BATCH_BYTES) continue
      yield Buffer.concat(batch)
      batch = []
      size = 0
    }
    const withheld = this.leftOut.slice(0, MAX_WITHHELD).map(({ path }) => path)
    yield Buffer.concat([...batch, encodePacket({ ignoreRules: this.#ignoreRules, withheld } satisfies SourceContext)])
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
      ...this.#unmatched.map((pattern) => `No file matches the pattern to include, ${inline(pattern)}.`),
    ]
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
