import {
  encodeTree,
  type ObjectFormat,
  type ObjectType,
  objectId,
  parseTree,
  SUBMODULE_MODE,
  TREE_MODE,
  type TreeEntry,
} from '../../../protocol/git/objects.js'
import { MAX_FILE_BYTES, pathProblem } from '../../../protocol/workspace.js'
import type { ObjectReader } from '../object-reader.js'

/** The copy's own rules, for files of any age. */
export interface Exclusions {
  /** The content of a `secret` file must not be had under another name either. */
  ofPath(path: string): 'secret' | 'excluded' | undefined
  holdsSecret(path: string, bytes: Buffer): boolean
  /** The ids of the copy's files, by path. */
  copied: ReadonlyMap<string, string>
}

export class OverBudget extends Error {}

export type Emit = (type: ObjectType, id: string, content: Buffer) => void

/** A tree at one path, without the entries that are excluded there. */
export interface Folder {
  id: string
  content: Buffer
  isWhole: boolean
  entries: (TreeEntry & { folder?: Folder })[]
}

/** Takes out of trees what the copy would leave out. All trees are loaded before any is written. */
export class TreeFilter {
  readonly #folders = new Map<string, Promise<Folder>>()
  readonly #verdicts = new Map<string, boolean | Promise<boolean>>()
  readonly #blobs = new Map<string, Promise<Buffer | undefined>>()
  readonly #written = new Map<Folder, string | undefined>()
  readonly #contents = new Map<string, Buffer>()
  readonly #copied: Set<string>
  readonly #secrets = new Set<string>()
  #room: number

  constructor(
    private readonly reader: ObjectReader,
    private readonly format: ObjectFormat,
    private readonly exclusions: Exclusions,
    budgetBytes: number,
  ) {
    this.#copied = new Set(exclusions.copied.values())
    this.#room = budgetBytes
  }

  /** Reads an object, and counts it against the budget. */
  async read(id: string): Promise<Buffer> {
    const content = await this.reader.read(id)
    this.#spend(content.length)
    return content
  }

  load(id: string, prefix = ''): Promise<Folder> {
    const key = `${id}${prefix}`
    const folder = this.#folders.get(key) ?? this.#load(id, prefix)
    this.#folders.set(key, folder)
    return folder
  }

  /** Emits a tree with what the guest lacks of it, and gives its id. That is the real one if nothing was taken out. */
  write(root: Folder | undefined, emit: Emit): string {
    return (root && this.#write(root, emit)) ?? this.#emitTree(Buffer.alloc(0), emit)
  }

  async #load(id: string, prefix: string): Promise<Folder> {
    const content = await this.read(id)
    const all = parseTree(this.format, content)
    const kept = await Promise.all(
      all.map(async (entry) => {
        const path = `${prefix}${entry.name}`
        if (entry.mode !== TREE_MODE) return (await this.#admits(path, entry)) ? [entry] : []
        return pathProblem(path) ? [] : [{ ...entry, folder: await this.load(entry.id, `${path}/`) }]
      }),
    )
    const entries = kept.flat()
    return { id, content, entries, isWhole: entries.length === all.length }
  }

  #admits(path: string, entry: TreeEntry): boolean | Promise<boolean> {
    if (this.exclusions.copied.get(path) === entry.id) return true
    const key = `${entry.id}${path}`
    const verdict = this.#verdicts.get(key) ?? this.#judge(path, entry)
    this.#verdicts.set(key, verdict)
    return verdict
  }

  async #judge(path: string, { id, mode }: TreeEntry): Promise<boolean> {
    const exclusion = this.exclusions.ofPath(path)
    if (exclusion === 'secret') this.#secrets.add(id)
    if (exclusion) return false
    if (mode === SUBMODULE_MODE || this.#copied.has(id)) return true
    const blob = this.#blobs.get(id) ?? this.#readBlob(id)
    this.#blobs.set(id, blob)
    const bytes = await blob
    if (bytes && this.exclusions.holdsSecret(path, bytes)) this.#secrets.add(id)
    return bytes !== undefined
  }

  async #readBlob(id: string): Promise<Buffer | undefined> {
    const size = await this.reader.sizeOf(id)
    if (size > MAX_FILE_BYTES) return undefined
    this.#spend(size)
    const content = await this.reader.read(id)
    this.#contents.set(id, content)
    return content
  }

  #spend(bytes: number): void {
    this.#room -= bytes
    if (this.#room < 0) throw new OverBudget()
  }

  /** Nothing if all of it was taken out. */
  #write(folder: Folder, emit: Emit): string | undefined {
    if (this.#written.has(folder)) return this.#written.get(folder)
    const entries = folder.entries.flatMap((entry) => {
      const id = entry.folder ? this.#write(entry.folder, emit) : this.#writeFile(entry.id, emit)
      return id === undefined ? [] : [id === entry.id ? entry : { ...entry, id }]
    })
    const isSame = folder.isWhole && folder.entries.every((entry, at) => entry === entries[at])
    const content = isSame ? folder.content : encodeTree(entries)
    const id = isSame || entries.length > 0 ? this.#emitTree(content, emit) : undefined
    this.#written.set(folder, id)
    return id
  }

  #writeFile(id: string, emit: Emit): string | undefined {
    const content = this.#contents.get(id)
    // The guest has the bytes of the copy's files in any case, and an empty file gives nothing away.
    if (content?.length && this.#secrets.has(id)) return undefined
    if (content) emit('blob', id, content)
    return id
  }

  #emitTree(content: Buffer, emit: Emit): string {
    const id = objectId(this.format, 'tree', content)
    emit('tree', id, content)
    return id
  }
}
