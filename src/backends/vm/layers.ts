import { linkSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { flush, flushSync } from '../../store/flush.js'
import { chainOf, EMPTY_QCOW2_BYTES, writeEmptyQcow2 } from './qcow2.js'

/** A running machine may reach this many. One that starts with over half of it is flattened first. */
const MAX_LAYERS = 16

/** `merged-7` holds all that the layers up to 7 did, and hides any of them that a crash left behind. */
const NAME = /^(layer|merged)-(\d+)\.qcow2$/

const numberOf = (path: string): number => Number(NAME.exec(basename(path))?.[2] ?? 0)

/**
 * A sandbox's disk: qcow2 layers over its template. The top one is its own. The others never change, and are shared with
 * its copies as hard links, so the file system counts their users. Each change is one rename.
 */
export class Layers {
  constructor(
    private readonly folder: string,
    private readonly sizeMiB: number,
  ) {}

  /** Lowest first. */
  get paths(): string[] {
    const names = readdirSync(this.folder).filter((name) => NAME.test(name))
    const merged = Math.max(0, ...names.filter((name) => name.startsWith('merged')).map(numberOf))
    const current = names.filter((name) => numberOf(name) > merged || name === `merged-${merged}.qcow2`)
    return current.sort((a, b) => numberOf(a) - numberOf(b)).map((name) => join(this.folder, name))
  }

  /** Puts a new, empty layer on top. `spare` is the file to make it of. Returns its path. */
  add(spare = join(this.folder, 'new.qcow2')): string {
    const top = this.paths.at(-1)
    const path = join(this.folder, `layer-${numberOf(top ?? '') + 1}.qcow2`)
    writeEmptyQcow2(spare, this.sizeMiB)
    // After a power cut, a top with no header would hide all that is below it.
    if (top) flushSync(spare)
    renameSync(spare, path)
    return path
  }

  /** For a disk that no machine has open: sees to it that all its data is below the top. */
  freeze(): void {
    const top = this.paths.at(-1)
    if (!top || statSync(top).size > EMPTY_QCOW2_BYTES) this.add()
  }

  /** Gives another folder all but the top layer, under a top of its own. */
  copyTo(folder: string, sizeMiB = this.sizeMiB): void {
    for (const path of this.paths.slice(0, -1)) linkSync(path, join(folder, basename(path)))
    new Layers(folder, sizeMiB).add()
  }

  /** Empty files for the layers that a machine may add. Its jail must be given them before it starts. */
  makeSpares(): string[] {
    return Array.from({ length: Math.max(0, MAX_LAYERS - this.paths.length) }, (_, index) => {
      const path = join(this.folder, `spare-${index}`)
      writeFileSync(path, '')
      return path
    })
  }

  /** Merges the layers below the top if there are many, or `early` enough that no copy of it soon has to.
   * `qemuImg` may read and write only the files that it is given. */
  async flatten(
    template: string,
    { early }: { early: boolean },
    qemuImg: (args: string[], readable: string[], writable: string) => Promise<unknown>,
  ): Promise<void> {
    const frozen = this.paths.slice(0, -1)
    if (frozen.length < MAX_LAYERS / (early ? 4 : 2)) return
    const draft = join(this.folder, 'merging.qcow2')
    writeEmptyQcow2(draft, this.sizeMiB)
    // A rebase copies into the draft all that differs between what is below it and the template.
    const chain = JSON.stringify(chainOf([template, ...frozen, draft], true))
    await qemuImg(['rebase', '-b', template, '-F', 'qcow2', `json:${chain}`], [template, ...frozen], draft)
    await flush(draft)
    renameSync(draft, join(this.folder, `merged-${numberOf(frozen.at(-1) ?? '')}.qcow2`))
    await flush(this.folder)
    const current = this.paths
    for (const name of readdirSync(this.folder)) {
      if (NAME.test(name) && !current.includes(join(this.folder, name))) rmSync(join(this.folder, name))
    }
  }
}
