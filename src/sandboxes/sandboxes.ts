import { mkdir, open, rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Backend, Resources } from '../backends/backend.js'
import { HutchError } from '../protocol/errors.js'
import type { Database } from '../store/database.js'
import { newId } from '../store/ids.js'
import type { Job, Recipe } from '../templates/image-cache.js'
import type { Templates } from '../templates/templates.js'
import { Sandbox } from './sandbox.js'

const SOURCE_DISK = 'source.erofs'

/** A machine starts while its source disk is being written, so the file is first made sparse and large enough for any. */
const MAX_SOURCE_DISK_BYTES = 8 * 2 ** 30

export type BackendName = 'vm'

export interface SandboxesOptions {
  db: Database
  /** Holds a folder for each sandbox. */
  folder: string
  templates: Templates
  backends: Record<BackendName, Backend>
  resources(): Resources
}

interface Row {
  backend: BackendName
  template_digest: string
  sudo: number
}

/** Every sandbox of a home, running or not. */
export class Sandboxes {
  readonly #options: SandboxesOptions
  readonly #loaded = new Map<string, Sandbox>()

  constructor(options: SandboxesOptions) {
    this.#options = options
  }

  /** Records a new sandbox. It starts when it is first used. */
  async create(spec: { template: Recipe; backend: BackendName; sudo: boolean }, job: Job): Promise<Sandbox> {
    const { db, folder, templates } = this.#options
    const { digest } = await templates.pin(spec.template, job)
    const id = newId()
    await mkdir(join(folder, id), { recursive: true, mode: 0o700 })
    const source = await open(join(folder, id, SOURCE_DISK), 'wx')
    await source.truncate(MAX_SOURCE_DISK_BYTES).finally(() => source.close())
    const sql = 'INSERT INTO sandboxes (id, backend, template_digest, sudo) VALUES (?, ?, ?, ?)'
    db.run(sql, id, spec.backend, digest, Number(spec.sudo))
    return this.get(id)
  }

  get(id: string): Sandbox {
    const sandbox = this.#loaded.get(id) ?? this.#load(id)
    this.#loaded.set(id, sandbox)
    return sandbox
  }

  /** Removes a stopped sandbox with its disk. */
  async remove(id: string): Promise<void> {
    await rm(join(this.#options.folder, id), { recursive: true, force: true })
    this.#options.db.run('DELETE FROM sandboxes WHERE id = ?', id)
    this.#loaded.delete(id)
  }

  #load(id: string): Sandbox {
    const { db, templates, backends, resources } = this.#options
    const row = db.get<Row>('SELECT * FROM sandboxes WHERE id = ?', id)
    if (!row) throw new HutchError('not_found', `There is no sandbox ${id}.`, 'Check the id.')
    const folder = join(this.#options.folder, id)
    const source = join(folder, SOURCE_DISK)
    return new Sandbox({
      id,
      sudo: row.sudo === 1,
      source: {
        path: source,
        isWritten: () => db.get('SELECT 1 FROM sandboxes WHERE id = ? AND has_source', id) !== undefined,
        markWritten: () => db.run('UPDATE sandboxes SET has_source = 1 WHERE id = ?', id),
      },
      async launch(job) {
        const template = await templates.open(row.template_digest)
        const next = db.get<{ epoch: number }>(
          'UPDATE sandboxes SET epoch = epoch + 1 WHERE id = ? RETURNING epoch',
          id,
        )
        const machine = await backends[row.backend].start({ folder, template, source, ...resources() }, job)
        return { machine, epoch: next?.epoch ?? 1 }
      },
    })
  }
}
