import { createHash } from 'node:crypto'
import { AGENT, type ObjectFormat } from '../../protocol/git/objects.js'
import type { SourceEnd } from '../../protocol/schemas.js'
import type { Mode } from '../../protocol/workspace.js'
import type { GuestCommit, Origin } from './lineage.js'
import { type GitFile, GuestObjects } from './objects.js'

/** Where the repository's files go. */
export type AddFile = (path: string, mode: number, bytes: Buffer, mtime: number) => void

// The index below knows each file's size and time, and not its inode, so git is told to compare no more than that.
const configOf = (format: ObjectFormat): string => `[core]
	repositoryformatversion = ${format === 'sha1' ? 0 : 1}
	checkStat = minimal
	trustctime = false
[gc]
	auto = 0
[user]
	name = ${AGENT.name}
	email = ${AGENT.email}
${format === 'sha1' ? '' : `[extensions]\n\tobjectformat = ${format}\n`}`

/**
 * Writes a `.git` whose HEAD has the source, so that `git status` and `git diff` work for the model at once. The
 * guest's own git would take 5 ms a file over this under emulation. The host's diff never depends on it.
 */
export class RepositoryWriter {
  readonly objects: GuestObjects
  readonly #files: (GitFile & { size: number })[] = []

  /** `mtime` is that of every source file, in seconds. */
  constructor(
    private readonly addFile: AddFile,
    private readonly format: ObjectFormat,
    private readonly mtime: number,
  ) {
    this.objects = new GuestObjects(format, (name, bytes) =>
      addFile(`.git/objects/pack/${name}`, 0o100444, bytes, mtime),
    )
  }

  add(path: string, mode: Mode, bytes: Buffer): void {
    this.#files.push({ path, mode, id: this.objects.add('blob', bytes), size: bytes.length })
  }

  finish(end: SourceEnd): Origin & { tip: GuestCommit } {
    const origin = this.objects.finish(this.#files, end, { commits: {} }, Math.floor(Date.now() / 1000))
    const { shallow } = this.objects
    const ref = `refs/heads/${end.branch ?? 'main'}`
    const files = {
      HEAD: `ref: ${ref}\n`,
      [ref]: `${origin.tip.id}\n`,
      config: configOf(this.format),
      'info/exclude': linesOf(end.ignoreRules),
      index: this.#index(),
      ...(shallow.length > 0 && { shallow: linesOf(shallow) }),
    }
    // git trusts only an index that is newer than the files in it.
    for (const [name, content] of Object.entries(files))
      this.addFile(`.git/${name}`, 0o100644, Buffer.from(content), this.mtime + 1)
    return origin
  }

  /** Version 2 of gitformat-index. */
  #index(): Buffer {
    const entries = this.#files.map((file) => ({ ...file, path: Buffer.from(file.path) }))
    entries.sort((a, b) => a.path.compare(b.path))
    const header = Buffer.from('DIRC\0\0\0\x02\0\0\0\0')
    header.writeUInt32BE(entries.length, 8)
    const records = entries.map(({ path, mode, id, size }) => {
      const flagsAt = 40 + id.length / 2
      const record = Buffer.alloc((flagsAt + 2 + path.length + 8) & ~7)
      record.writeUInt32BE(this.mtime, 8)
      record.writeUInt32BE(Number.parseInt(mode, 8), 24)
      record.writeUInt32BE(size, 36)
      record.write(id, 40, 'hex')
      record.writeUInt16BE(path.length, flagsAt)
      path.copy(record, flagsAt + 2)
      return record
    })
    const bytes = Buffer.concat([header, ...records])
    return Buffer.concat([bytes, createHash(this.format).update(bytes).digest()])
  }
}

const linesOf = (lines: string[]): string => lines.map((line) => `${line}\n`).join('')
