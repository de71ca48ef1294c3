import { mkdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Backend, Resources } from '../backends/backend.js'
import { HutchError } from '../protocol/errors.js'
import type { Database } from '../store/database.js'
import { newId } from '../store/ids.js'
import type { Job, Recipe } from '../templates/image-cache.js'
import type { Templates } from '../templates/templates.js'
import { Sandbox } from './sandbox.js'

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
    const { db, templates } = this.#options
    const { digest } = await templates.pin(spec.template, job)
    const id = newId()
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
    return new Sandbox({
      id,
      sudo: row.sudo === 1,
      async launch(job) {
        await mkdir(folder, { recursive: true })
        const template = await templates.open(row.template_digest)
        const next = db.get<{ epoch: number }>(
          'UPDATE sandboxes SET epoch = epoch + 1 WHERE id = ? RETURNING epoch',
          id,
        )
        const machine = await backends[row.backend].start({ folder, template, ...resources() }, job)
        return { machine, epoch: next?.epoch ?? 1 }
      },
    })
  }
}
