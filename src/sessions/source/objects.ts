import { HutchError } from '../../protocol/errors.js'
import { MAX_HISTORY } from '../../protocol/git/limits.js'
import {
  encodeTree,
  type ObjectFormat,
  type ObjectType,
  objectId,
  ownCommit,
  parseCommit,
  TREE_MODE,
  type TreeEntry,
} from '../../protocol/git/objects.js'
import { PackWriter } from '../../protocol/git/pack.js'
import type { ObjectHead, SourceEnd } from '../../protocol/schemas.js'
import type { Mode } from '../../protocol/workspace.js'
import type { GuestCommit, Origin } from './lineage.js'

const PACK_BYTES = 32 * 1024 * 1024

/** Compressing would double the time of the whole copy. */
const STORED = 0

/** What an object takes in memory here, however small it is. */
const OBJECT_BYTES = 100

/** A client counts no overhead, and so is given room for it. */
const MAX_HISTORY_BYTES = 2 * MAX_HISTORY.sizeMiB * 2 ** 20

export interface GitFile {
  path: string
  mode: Mode
  id: string
}

/** Packs the objects that a guest's repository is given: the owner's history, and a commit of the baseline on top. */
export class GuestObjects {
  /** The commits whose parents were not given. */
  readonly shallow: string[] = []
  readonly #commits = new Map<string, GuestCommit>()
  readonly #ids = new Set<string>()
  #pack: PackWriter
  #historyBytes = 0

  /** `addFile` gets each file of `objects/pack`, an index after its pack. */
  constructor(
    private readonly format: ObjectFormat,
    private readonly addFile: (name: string, bytes: Buffer) => void,
  ) {
    this.#pack = new PackWriter(format, STORED)
  }

  get commitCount(): number {
    return this.#commits.size
  }

  add(type: ObjectType, content: Buffer): string {
    const id = objectId(this.format, type, content)
    if (!this.#ids.has(id)) this.#pack.add(id, type, content)
    this.#ids.add(id)
    if (this.#pack.size >= PACK_BYTES) this.#flush()
    return id
  }

  addHistory({ object, original, shallow }: ObjectHead, content: Buffer): void {
    this.#historyBytes += content.length + OBJECT_BYTES
    const id = this.add(object, content)
    if (original) this.#commits.set(original, { id, tree: parseCommit(content).tree })
    if (original && shallow) this.shallow.push(id)
    if (this.#historyBytes > MAX_HISTORY_BYTES || this.commitCount > MAX_HISTORY.commits)
      throw new HutchError('limit_exceeded', 'The git history is over its limits.', 'Send less of it.')
  }

  /** Commits `files`, unless the history or `earlier` ends with just those. `time` is in seconds. */
  finish(files: GitFile[], end: SourceEnd, earlier: Origin, time: number): Origin & { tip: GuestCommit } {
    const commits = { ...earlier.commits, ...Object.fromEntries(this.#commits) }
    const head = end.head === undefined ? undefined : commits[end.head]
    const tree = this.#tree(files, 0)
    const same = [head, end.head === earlier.head ? earlier.tip : undefined].find((commit) => commit?.tree === tree)
    const parent = head ?? earlier.tip
    const subject = `${head ? 'Uncommitted changes in the folder' : 'The folder'} as it was ${earlier.tip ? 'synced' : 'copied in'}`
    const tip = same ?? { id: this.add('commit', ownCommit(tree, parent ? [parent.id] : [], subject, time)), tree }
    this.#flush()
    return { commit: end.commit, commits, head: end.head, tip }
  }

  /** The tree of `files`, whose paths all share their first `offset` characters. */
  #tree(files: GitFile[], offset: number): string {
    const entries: TreeEntry[] = []
    const folders = new Map<string, GitFile[]>()
    for (const file of files) {
      const end = file.path.indexOf('/', offset)
      const name = file.path.slice(offset, end < 0 ? undefined : end)
      if (end < 0) entries.push({ mode: file.mode, name: Buffer.from(name), id: file.id })
      else if (!folders.get(name)?.push(file)) folders.set(name, [file])
    }
    for (const [name, inner] of folders)
      entries.push({ mode: TREE_MODE, name: Buffer.from(name), id: this.#tree(inner, offset + name.length + 1) })
    return this.add('tree', encodeTree(entries))
  }

  #flush(): void {
    if (this.#pack.isEmpty) return
    const { name, pack, index } = this.#pack.finish()
    this.#pack = new PackWriter(this.format, STORED)
    this.addFile(`${name}.pack`, pack)
    this.addFile(`${name}.idx`, index)
  }
}
