import { linkSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { type CopyOptions, SOURCE_FILE } from '../backends/backend.js'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { SnapshotInfo } from '../protocol/sandbox-api.js'
import type { Database } from '../store/database.js'
import { newId } from '../store/ids.js'
import type { SandboxRecord } from './records.js'
import type { Registry } from './registry.js'
import type { Sandbox } from './sandbox.js'

/** Copies of sandboxes. A fork, a snapshot and a checkpoint differ only in what becomes of the copy. */
export class Copies {
  constructor(
    private readonly db: Database,
    private readonly registry: Registry,
  ) {}

  /** Makes a copy for each of `changes`, and has `finish` put them to use. If that fails, they are removed. */
  make<T>(
    source: Sandbox,
    changes: Partial<SandboxRecord>[],
    options: CopyOptions,
    finish: (copies: Sandbox[]) => Promise<T>,
  ): Promise<T> {
    const records = changes.map((change): SandboxRecord => {
      const id = newId()
      return {
        ...source.record,
        id,
        folder: id,
        name: undefined,
        key: undefined,
        // Whoever puts a copy to use decides what it may reach.
        grant: undefined,
        lostMemory: false,
        paused: false,
        expiresAt: null,
        createdAt: Date.now(),
        ...change,
      }
    })
    return this.registry.add(records, async (copies) => {
      for (const { folder } of copies) {
        mkdirSync(folder, { mode: 0o700 })
        linkSync(join(source.folder, SOURCE_FILE), join(folder, SOURCE_FILE))
      }
      await source.copyTo(
        copies.map(({ folder }) => folder),
        options,
      )
      return finish(copies)
    })
  }

  /** Saves a sandbox under a name. One of that name is replaced, in one step. */
  snapshot(source: Sandbox, name: string, project: string): Promise<SnapshotInfo> {
    const change = { role: 'snapshot', name, project } as const
    return this.make(source, [change], { memory: true, durable: true }, async ([snapshot]) => {
      const replaced = this.snapshotsOf(project).filter(({ record }) => record.name === name)
      this.db.transaction(() => {
        for (const { stored } of replaced) stored.update({ unfinished: true })
        snapshot?.stored.update({ unfinished: false })
      })
      await Promise.allSettled(replaced.map((old) => this.registry.remove(old)))
      return infoOf(snapshot as Sandbox)
    })
  }

  lookUpSnapshot(name: string, project: string): Sandbox | undefined {
    return this.snapshotsOf(project).find(({ record }) => record.name === name)
  }

  findSnapshot(name: string, project: string): Sandbox {
    const found = this.lookUpSnapshot(name, project)
    if (found) return found
    throw new HutchError('not_found', `There is no snapshot "${inline(name)}".`, '"hutch snapshot list" shows them.')
  }

  /** Newest first. */
  listSnapshots(project: string): SnapshotInfo[] {
    return this.snapshotsOf(project).map(infoOf).reverse()
  }

  /** Gives `target` a copy of the disk of `source` in place of its own. `alongside` is in the same transaction. */
  restore(target: Sandbox, source: Sandbox, alongside: () => void): Promise<void> {
    return this.make(source, [{}], { memory: false, durable: true }, async (copies) => {
      const [copy] = copies as [Sandbox]
      const [own, fresh] = [target.record.folder, copy.record.folder]
      await target.replaceFolder(() =>
        this.db.transaction(() => {
          alongside()
          target.stored.update({ folder: fresh })
          copy.stored.update({ folder: own })
        }),
      )
      await this.registry.remove(copy)
    })
  }

  snapshotsOf(project: string): Sandbox[] {
    return this.registry.withRole('snapshot').filter(({ record }) => record.project === project)
  }
}

function infoOf({ record, backend, folder }: Sandbox): SnapshotInfo {
  const { name = '', template, cpus, memoryMiB, diskMiB } = record
  const hasMemory = backend.savedMemory(folder) !== undefined
  return {
    name,
    template,
    backend: record.backend,
    hasMemory,
    cpus,
    memoryMiB,
    diskMiB,
    createdAt: new Date(record.createdAt).toISOString(),
  }
}
