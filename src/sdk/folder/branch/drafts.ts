import { resolve } from 'node:path'
import { HutchError } from '../../../protocol/errors.js'
import { requireBranchSize } from '../../../protocol/git/limits.js'
import {
  encodeTree,
  type ObjectFormat,
  type ObjectType,
  objectId,
  parseCommit,
  parseTree,
  SUBMODULE_MODE,
  TREE_MODE,
  type TreeEntry,
} from '../../../protocol/git/objects.js'
import { PackWriter } from '../../../protocol/git/pack.js'
import type { Version } from '../../../protocol/merge/reconcile.js'
import { inline } from '../../../protocol/plain-text.js'
import type { Checkout } from '../checkout.js'
import { complaintOf, runGit } from '../git.js'
import { ObjectReader } from '../object-reader.js'

/** A path that a tree has no room for, and why. */
export type OnClash = (path: string, reason: string) => void

type Edit = [path: string, version: Version]

/** By name, in Latin-1. */
type Entries = Map<string, TreeEntry>

const keyOf = (name: string): string => Buffer.from(name).toString('latin1')

/** zlib's level. */
const FAST = 1

function linksOf(format: ObjectFormat, type: ObjectType, content: Buffer): string[] {
  if (type === 'blob') return []
  if (type === 'tree') return parseTree(format, content).map(({ id }) => id)
  const { tree, parents } = parseCommit(content)
  return [tree, ...parents]
}

/** Objects that are made here, on top of a repository's own. None reaches it before `store`. Paths are the folder's. */
export class Drafts implements Disposable {
  readonly #reader: ObjectReader
  readonly #objects = new Map<string, { type: ObjectType; content: Buffer }>()
  readonly #parsed = new Map<string, Entries>()
  #bytes = 0

  constructor(private readonly checkout: Checkout) {
    this.#reader = new ObjectReader(checkout.root)
  }

  add(type: ObjectType, content: Buffer): string {
    const id = objectId(this.checkout.format, type, content)
    // Each commit repeats the trees above its changes, so few bytes from a guest could make many here.
    if (type === 'tree') this.#bytes += content.length
    requireBranchSize({ bytes: this.#bytes })
    this.#objects.set(id, { type, content })
    return id
  }

  /** Without a commit, the empty tree. */
  async treeOf(commit: string | undefined): Promise<string> {
    return commit ? parseCommit(await this.#reader.read(commit)).tree : this.add('tree', Buffer.alloc(0))
  }

  /** The file that `tree` has at `path`, if it has one. */
  async fileAt(tree: string, path: string): Promise<TreeEntry | undefined> {
    let entry: TreeEntry | undefined = { mode: TREE_MODE, name: Buffer.alloc(0), id: tree }
    for (const name of `${this.checkout.prefix}${path}`.split('/'))
      entry = entry?.mode === TREE_MODE ? (await this.#entries(entry.id)).get(keyOf(name)) : undefined
    return entry?.mode === TREE_MODE || entry?.mode === SUBMODULE_MODE ? undefined : entry
  }

  async has(tree: string, path: string, version: Version): Promise<boolean> {
    const entry = await this.fileAt(tree, path)
    if (!entry || !version) return !entry && !version
    return entry.mode === version.mode && entry.id === objectId(this.checkout.format, 'blob', version.bytes)
  }

  /** `tree` with these files set or deleted. Nothing else is ever taken out to make room. */
  async edit(tree: string, edits: Iterable<Edit>, onClash: OnClash): Promise<string> {
    const { prefix } = this.checkout
    const all = [...edits].map(([path, version]): Edit => [`${prefix}${path}`, version])
    const clash: OnClash = (path, reason) => onClash(path.slice(prefix.length), reason)
    // Deletions come first, since a file may take the place of a folder, or the reverse.
    const pruned = await this.#edit(
      tree,
      all.filter(([, version]) => !version),
      0,
      clash,
    )
    const edited = await this.#edit(
      pruned,
      all.filter(([, version]) => version),
      0,
      clash,
    )
    return edited ?? this.treeOf(undefined)
  }

  /** Gives the repository what `tip` needs, in a pack of Hutch's own making, which git checks all the same. */
  async store(tip: string): Promise<void> {
    const { root, prefix, format } = this.checkout
    const pack = new PackWriter(format, FAST)
    const needed = new Set([tip])
    for (const id of needed) {
      const draft = this.#objects.get(id)
      if (!draft) continue
      pack.add(id, draft.type, draft.content)
      for (const link of linksOf(format, draft.type, draft.content)) needed.add(link)
    }
    // From a folder inside the repository, index-pack writes to a .git that it makes there.
    const top = resolve(root, prefix.replace(/[^/]+/g, '..'))
    const input = pack.finish().pack
    await runGit(top, ['index-pack', '--stdin', '--fsck-objects'], { input }).catch((error) => {
      const message = `No branch was made. git refuses its content: ${inline(complaintOf(error))}`
      throw new HutchError('io_error', message, 'Correct that in the sandbox, or apply to the folder.')
    })
  }

  [Symbol.dispose](): void {
    this.#reader[Symbol.dispose]()
  }

  /** The paths all share their first `offset` characters. Nothing stands for a tree that is empty. */
  async #edit(tree: string | undefined, edits: Edit[], offset: number, onClash: OnClash): Promise<string | undefined> {
    if (edits.length === 0) return tree
    const entries: Entries = new Map(tree ? await this.#entries(tree) : [])
    const folders = new Map<string, Edit[]>()
    for (const [path, version] of edits) {
      const end = path.indexOf('/', offset)
      const name = path.slice(offset, end < 0 ? undefined : end)
      const mode = entries.get(keyOf(name))?.mode
      if (end >= 0) {
        if (!folders.get(name)?.push([path, version])) folders.set(name, [[path, version]])
      } else if (mode === TREE_MODE || mode === SUBMODULE_MODE) {
        if (version) onClash(path, mode === TREE_MODE ? 'a folder with other files in the repository' : 'a submodule')
      } else if (!version) entries.delete(keyOf(name))
      else
        entries.set(keyOf(name), { mode: version.mode, name: Buffer.from(name), id: this.add('blob', version.bytes) })
    }
    for (const [name, inner] of folders) {
      const entry = entries.get(keyOf(name))
      if (entry && entry.mode !== TREE_MODE) {
        const isSubmodule = entry.mode === SUBMODULE_MODE
        for (const [path, version] of inner)
          if (version || isSubmodule)
            onClash(path, `${name} is a ${isSubmodule ? 'submodule' : 'file in the repository'}`)
        continue
      }
      const id = await this.#edit(entry?.id, inner, offset + name.length + 1, onClash)
      if (id) entries.set(keyOf(name), { mode: TREE_MODE, name: Buffer.from(name), id })
      else entries.delete(keyOf(name))
    }
    return entries.size > 0 ? this.add('tree', encodeTree([...entries.values()])) : undefined
  }

  async #entries(id: string): Promise<Entries> {
    const known = this.#parsed.get(id)
    if (known) return known
    const drafted = this.#objects.get(id)?.content
    const list = parseTree(this.checkout.format, drafted ?? (await this.#reader.read(id)))
    const entries = new Map(list.map((entry) => [entry.name.toString('latin1'), entry]))
    // A draft is mostly read once, for the next commit.
    if (!drafted) this.#parsed.set(id, entries)
    return entries
  }
}
