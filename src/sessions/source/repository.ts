import { createHash } from 'node:crypto'
import { deflateSync } from 'node:zlib'
import type { Mode } from '../../protocol/workspace.js'

/** Where the repository's files go. */
export type AddFile = (path: string, mode: number, bytes: Buffer, mtime: number) => void

interface Entry {
  path: Buffer
  mode: Mode
  id: Buffer
  size: number
}

const AUTHOR = { name: 'Hutch agent', email: 'agent@hutch.invalid' }

// The index below knows each file's size and time, and not its inode, so git is told to compare no more than that.
const CONFIG = `[core]
	repositoryformatversion = 0
	checkStat = minimal
	trustctime = false
[gc]
	auto = 0
[user]
	name = ${AUTHOR.name}
	email = ${AUTHOR.email}
`

const sha1 = (bytes: Buffer): Buffer => createHash('sha1').update(bytes).digest()

/**
 * Writes a `.git` with one commit of the source, so that `git status` and `git diff` work for the model at once. The
 * guest's own git would take 5 ms a file over this under emulation. The host's diff never depends on it.
 */
export class RepositoryWriter {
  readonly #entries: Entry[] = []
  readonly #objects = new Set<string>()

  /** `mtime` is that of every source file, in seconds. */
  constructor(
    private readonly addFile: AddFile,
    private readonly mtime: number,
  ) {}

  add(path: string, mode: Mode, bytes: Buffer): void {
    this.#entries.push({ path: Buffer.from(path), mode, id: this.#object('blob', bytes), size: bytes.length })
  }

  finish(ignoreRules: string[]): void {
    // Sorted by whole path, the entries of each folder are in the order that git wants for a tree too.
    const entries = this.#entries.sort((a, b) => a.path.compare(b.path))
    const signature = `${AUTHOR.name} <${AUTHOR.email}> ${this.mtime} +0000`
    const tree = this.#tree(entries, 0).toString('hex')
    const commit = `tree ${tree}\nauthor ${signature}\ncommitter ${signature}\n\nThe folder as it was copied in\n`
    const files = {
      HEAD: 'ref: refs/heads/main\n',
      'refs/heads/main': `${this.#object('commit', Buffer.from(commit)).toString('hex')}\n`,
      config: CONFIG,
      'info/exclude': ignoreRules.map((rule) => `${rule}\n`).join(''),
      index: this.#index(entries),
    }
    // git trusts only an index that is newer than the files in it.
    for (const [name, content] of Object.entries(files))
      this.addFile(`.git/${name}`, 0o100644, Buffer.from(content), this.mtime + 1)
  }

  #object(type: 'blob' | 'tree' | 'commit', content: Buffer): Buffer {
    const bytes = Buffer.concat([Buffer.from(`${type} ${content.length}\0`), content])
    const id = sha1(bytes)
    const hex = id.toString('hex')
    if (!this.#objects.has(hex)) {
      // Compressing would double the time of the whole copy.
      this.addFile(
        `.git/objects/${hex.slice(0, 2)}/${hex.slice(2)}`,
        0o100444,
        deflateSync(bytes, { level: 0 }),
        this.mtime,
      )
    }
    this.#objects.add(hex)
    return id
  }

  /** The tree of `entries`, whose paths all share their first `offset` bytes. */
  #tree(entries: Entry[], offset: number): Buffer {
    const groups = new Map<string, Entry[]>()
    for (const entry of entries) {
      const end = entry.path.indexOf('/', offset)
      const name = entry.path.toString('utf8', offset, end < 0 ? undefined : end + 1)
      const group = groups.get(name) ?? []
      groups.set(name, group)
      group.push(entry)
    }
    const records = [...groups].flatMap(([name, group]) =>
      name.endsWith('/')
        ? [Buffer.from(`40000 ${name.slice(0, -1)}\0`), this.#tree(group, offset + Buffer.byteLength(name))]
        : group.flatMap(({ mode, id }) => [Buffer.from(`${mode} ${name}\0`), id]),
    )
    return this.#object('tree', Buffer.concat(records))
  }

  /** Version 2 of gitformat-index. */
  #index(entries: Entry[]): Buffer {
    const header = Buffer.from('DIRC\0\0\0\x02\0\0\0\0')
    header.writeUInt32BE(entries.length, 8)
    const records = entries.map(({ path, mode, id, size }) => {
      const record = Buffer.alloc((62 + path.length + 8) & ~7)
      record.writeUInt32BE(this.mtime, 8)
      record.writeUInt32BE(Number.parseInt(mode, 8), 24)
      record.writeUInt32BE(size, 36)
      id.copy(record, 40)
      record.writeUInt16BE(path.length, 60)
      path.copy(record, 62)
      return record
    })
    const bytes = Buffer.concat([header, ...records])
    return Buffer.concat([bytes, sha1(bytes)])
  }
}
