import { HutchError } from '../../protocol/errors.js'
import { globOf } from '../../protocol/glob.js'
import { inline } from '../../protocol/plain-text.js'
import type { Content } from './spool.js'

export const MAX_ENTRIES = 1_000_000
const MAX_PATH_BYTES = 3072
const MAX_NAME_BYTES = 255
const MAX_SYMLINKS = 40

export interface Attributes {
  /** The permission bits, with set-user-id and the like. */
  mode: number
  uid: number
  gid: number
  /** In seconds. */
  mtime: number
}

export type Folder = Attributes & { type: 'directory'; children: Map<string, Node> }
export type FileNode = Attributes & { type: 'file'; content: Content }

/** The names of a hard link share one node. */
export type Node = Folder | FileNode | (Attributes & { type: 'symlink'; target: string })

export const newFolder = (attributes?: Partial<Attributes>): Folder => ({
  ...{ type: 'directory', mode: 0o755, uid: 0, gid: 0, mtime: 0, children: new Map() },
  ...attributes,
})

export const unsafePath = (path: string, problem: string): HutchError =>
  new HutchError('unsafe_path', `The entry ${inline(path.slice(0, 200))} ${problem}.`, 'Check where it came from.')

/**
 * A file system in memory. Symlinks are followed as they would be under chroot, so there is no outside for a path to
 * lead to, and what `walk` gives has only real folders above each entry.
 */
export class Tree {
  #entries = 0

  constructor(readonly root = newFolder()) {}

  /** Puts `node` at `path`, in place of what is there. A folder over a folder keeps what that holds. */
  put(path: string, node: Node): void {
    const names = namesOf(path)
    const name = names.pop()
    if (name === undefined) return
    if (++this.#entries > MAX_ENTRIES) {
      throw new HutchError('limit_exceeded', `There are more than ${MAX_ENTRIES} files.`, 'Leave some out.')
    }
    const parent = this.#resolve(names, path, true)
    if (parent?.type !== 'directory') throw unsafePath(path, 'is under a file')
    const old = parent.children.get(name)
    parent.children.set(
      name,
      old?.type === 'directory' && node.type === 'directory' ? { ...node, children: old.children } : node,
    )
  }

  /** What `path` leads to. */
  get(path: string): Node | undefined {
    return this.#resolve(path.split('/'), path, false)
  }

  /** The same, without following a symlink at its end. */
  entry(path: string): Node | undefined {
    const names = namesOf(path)
    const name = names.pop()
    const parent = this.#resolve(names, path, false)
    return name === undefined ? parent : parent?.type === 'directory' ? parent.children.get(name) : undefined
  }

  /** The paths that fit a pattern with `*`, `?` and `[a-z]`, in order. */
  glob(pattern: string): string[] {
    let paths = ['']
    for (const part of pattern.split('/').filter(Boolean)) {
      const fits = /[*?[]/.test(part) && globOf(part)
      paths = paths.flatMap((path) => {
        const node = this.get(path)
        const names = node?.type === 'directory' && fits ? [...node.children.keys()].filter(fits).sort() : []
        return (names.length > 0 ? names : [part]).map((name) => `${path}/${name}`)
      })
    }
    return paths.filter((path) => this.get(path))
  }

  #resolve(names: string[], path: string, creates: boolean): Node | undefined {
    const [trail, ahead]: [Node[], string[]] = [[this.root], names.toReversed()]
    let symlinks = 0
    for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
      const folder = trail.at(-1)
      if (folder?.type !== 'directory') return undefined
      if (name === '..' && trail.length > 1) trail.pop()
      if (['', '.', '..'].includes(name)) continue
      if (creates && !folder.children.has(name)) {
        this.#entries += 1
        folder.children.set(name, newFolder())
      }
      const node = folder.children.get(name)
      if (!node) return undefined
      if (node.type !== 'symlink') trail.push(node)
      else if (++symlinks > MAX_SYMLINKS) throw unsafePath(path, 'is behind a loop of symlinks')
      else {
        if (node.target.startsWith('/')) trail.length = 1
        ahead.push(...node.target.split('/').reverse())
      }
    }
    return trail.at(-1)
  }
}

/** All that is under a folder, each folder before what it holds. */
export function* walk(folder: Folder, prefix = ''): Generator<[path: string, node: Node]> {
  for (const [name, node] of [...folder.children].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const path = prefix + name
    // Symlinks can have led it deeper than the name that it came with.
    if (Buffer.byteLength(path) > MAX_PATH_BYTES) throw unsafePath(path, 'has too long a path')
    yield [path, node]
    if (node.type === 'directory') yield* walk(node, `${path}/`)
  }
}

function namesOf(path: string): string[] {
  const names = path.split('/').filter((name) => name !== '' && name !== '.')
  if (names.includes('..') || path.includes('\0')) throw unsafePath(path, 'leads outside the image')
  const isLong =
    Buffer.byteLength(path) > MAX_PATH_BYTES || names.some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES)
  if (isLong) throw unsafePath(path, 'has too long a path')
  return names
}
