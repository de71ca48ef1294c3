import * as fs from 'node:fs'
import { join } from 'node:path'
import type { HutchError } from '../errors.js'
import { ancestorsOf, MODES } from '../workspace.js'
import type { Version } from './reconcile.js'

interface Step {
  path: string
  /** What was there when the step was planned. */
  seen: fs.Stats | undefined
  /** The new file, waiting in the staging folder. */
  staged: string | undefined
}

export const lstat = (path: string): fs.Stats | undefined => fs.lstatSync(path, { throwIfNoEntry: false })

/** What differs between merging into the owner's folder and into a workspace. */
export interface Terms {
  /** Whether a file that is replaced is given back to whoever owned it. */
  keepsOwners: boolean
  unsafePath(path: string, problem: string): HutchError
  raced(path: string): HutchError
}

/**
 * Changes to a folder that happen together or not at all. New files are written aside first; the commit only renames,
 * so it never writes through a link, and every rename can be undone.
 */
export class Transaction implements Disposable {
  readonly #steps: Step[] = []
  readonly #undo: (() => void)[] = []
  #staging: string | undefined
  #count = 0

  constructor(
    private readonly root: string,
    private readonly terms: Terms,
  ) {}

  /** Plans for `path` to become `version`. */
  set(path: string, version: Version, seen: fs.Stats | undefined): void {
    const staged = version ? this.#aside() : undefined
    const old = seen?.isFile() ? seen : undefined
    if (version && staged) write(staged, version, old)
    if (staged && old && this.terms.keepsOwners) fs.lchownSync(staged, old.uid, old.gid)
    this.#steps.push({ path, seen, staged })
  }

  commit(): void {
    try {
      for (const step of this.#steps) if (step.seen) this.#takeOut(step)
      for (const { path, staged } of this.#steps) if (staged) this.#putIn(path, staged)
    } catch (error) {
      // If an undo fails too, the staging folder has the owner's files, and must stay.
      const staging = this.#staging
      this.#staging = undefined
      for (const undo of this.#undo.reverse()) undo()
      this.#staging = staging
      throw error
    }
    for (const { path, staged } of this.#steps) if (!staged) this.#pruneAbove(path)
  }

  [Symbol.dispose](): void {
    if (this.#staging) fs.rmSync(this.#staging, { recursive: true, force: true })
  }

  #takeOut({ path, seen }: Step): void {
    const now = lstat(join(this.root, path))
    if (now?.ino !== seen?.ino || now?.mtimeMs !== seen?.mtimeMs || now?.size !== seen?.size)
      throw this.terms.raced(path)
    this.#move(join(this.root, path), this.#aside())
  }

  #putIn(path: string, staged: string): void {
    // Checked again here, since on a volume that ignores case a link of this very diff may be in the way.
    for (const folder of ancestorsOf(path).map((name) => join(this.root, name))) {
      const stat = lstat(folder)
      if (stat && !stat.isDirectory()) throw this.terms.unsafePath(path, 'it passes through a symlink or a file')
      if (stat) continue
      fs.mkdirSync(folder)
      this.#undo.push(() => fs.rmdirSync(folder))
    }
    const target = join(this.root, path)
    const obstacle = lstat(target)
    if (obstacle?.isDirectory() && filesUnder(target).length === 0) this.#move(target, this.#aside())
    else if (obstacle) throw this.terms.raced(path)
    this.#move(staged, target)
  }

  /** As git does, removes the folders that a deletion has emptied. */
  #pruneAbove(path: string): void {
    const folders = ancestorsOf(path).map((name) => join(this.root, name))
    if (folders.some((folder) => !lstat(folder)?.isDirectory())) return
    try {
      for (const folder of folders.reverse()) fs.rmdirSync(folder)
    } catch {
      // Not empty, and so neither are those above it.
    }
  }

  #move(from: string, to: string): void {
    fs.renameSync(from, to)
    this.#undo.push(() => fs.renameSync(to, from))
  }

  /** Inside the folder, because a rename cannot cross file systems. */
  #aside(): string {
    this.#staging ??= fs.mkdtempSync(join(this.root, '.hutch-apply-'))
    return join(this.#staging, `${this.#count++}`)
  }
}

/** All but folders, as paths relative to `folder`. No symlink is followed. */
export function filesUnder(folder: string): string[] {
  return fs
    .readdirSync(folder, { withFileTypes: true })
    .flatMap((entry) =>
      entry.isDirectory() ? filesUnder(join(folder, entry.name)).map((name) => `${entry.name}/${name}`) : [entry.name],
    )
}

/** A file that is replaced keeps its permissions. The other side decides only whether it is executable. */
function write(path: string, { mode, bytes }: NonNullable<Version>, old: fs.Stats | undefined): void {
  if (mode === MODES.symlink) {
    fs.symlinkSync(bytes, path)
    return
  }
  const executable = mode === MODES.executable
  fs.writeFileSync(path, bytes, { flag: 'wx', mode: executable ? 0o777 : 0o666 })
  if (!old) return
  const permissions = old.mode & 0o777
  const changed = executable ? permissions | ((permissions & 0o444) >> 2) : permissions & ~0o111
  fs.chmodSync(path, executable === ((permissions & 0o100) !== 0) ? permissions : changed)
}
