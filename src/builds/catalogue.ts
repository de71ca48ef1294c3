import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { join } from 'node:path'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { BackendName } from '../protocol/sandbox-api.js'
import type { TemplateInfo } from '../protocol/template-api.js'
import type { Template, Tenant } from '../sandboxes/factory.js'
import { offeringOf } from '../sandboxes/offers.js'
import { Sandbox } from '../sandboxes/sandbox.js'
import type { Sandboxes } from '../sandboxes/sandboxes.js'
import type { Database } from '../store/database.js'
import { type BuiltIn, builtInTemplates } from '../templates/built-in.js'
import { cwdOf, type Definition, daemonOf, envsOf, userOf } from '../templates/definition.js'
import { rootRecipe } from '../templates/files/root.js'
import { hashOf } from '../templates/files/spool.js'
import type { ImageCache, Job, Recipe } from '../templates/image-cache.js'
import { ROOT_ARCHIVE } from '../templates/manifest.js'
import { writeArchive } from '../templates/oci/archive.js'
import { Workbench } from './workbench.js'

const LIST = '"hutch template list" shows them.'

/** The templates that a project has: the built-in ones, and its own. Each of its own is a disk that never runs. */
export class Catalogue {
  readonly builtIn: BuiltIn[]

  constructor(
    private readonly db: Database,
    private readonly sandboxes: Sandboxes,
    private readonly cache: ImageCache,
  ) {
    this.builtIn = builtInTemplates(cache)
  }

  all(project: string): Template[] {
    return [
      ...this.builtIn,
      ...this.#disksOf(project)
        .map(templateOf)
        .sort((a, b) => a.name.localeCompare(b.name)),
    ]
  }

  lookUp(name: string, project: string): Template | undefined {
    return this.all(project).find((template) => template.name === name.trim().toLowerCase())
  }

  find(name: string, project: string): Template {
    const found = this.lookUp(name, project)
    if (found) return found
    throw new HutchError('not_found', `There is no template "${inline(name)}".`, LIST)
  }

  /** Runs `work` with a template in the form that `backend` starts. It is not retired meanwhile. */
  lend<T>(name: string, backend: BackendName, tenant: Tenant, work: (template: Template) => Promise<T>): Promise<T> {
    return this.sandboxes.registry.borrowing(() => work(this.on(backend, this.find(name, tenant.project), tenant)))
  }

  /** The same template, in a form that `backend` can start. */
  on(backend: BackendName, template: Template, tenant: Tenant): Template {
    const { root } = template
    return root instanceof Sandbox && root.record.backend !== backend
      ? { ...template, root: this.#imageOf(template, tenant) }
      : template
  }

  describe({ name, version, definition, root }: Template): TemplateInfo {
    const { image, spec } = definition
    const record = root instanceof Sandbox ? root.record : undefined
    const daemon = daemonOf(definition)
    return {
      ...{ name, version, description: spec.description ?? '', builtIn: !record },
      built: root instanceof Sandbox || this.cache.has(root),
      createdAt: record ? new Date(record.createdAt).toISOString() : null,
      backend: record?.backend ?? null,
      resources: spec.resources ?? {},
      ...{ user: userOf(definition), cwd: cwdOf(definition), envs: envsOf(definition), labels: image.labels },
      ...{ ports: spec.ports ?? image.ports, start: daemon?.start ?? null, ready: daemon?.ready ?? null },
      ...offeringOf({ offers: spec.capabilities, commands: spec.commands }),
    }
  }

  /** As an OCI archive. */
  async export(template: Template, tenant: Tenant, job: Job): Promise<AsyncIterable<Buffer>> {
    const path = join((await this.cache.obtain(this.#imageOf(template, tenant), job)).folder, ROOT_ARCHIVE)
    const root = { size: (await stat(path)).size, chunks: () => createReadStream(path, { highWaterMark: 2 ** 20 }) }
    return writeArchive(template.name, template.definition, root, await hashOf(root))
  }

  /** Makes a finished disk the template of its name, in one step. Sandboxes have their own copies of the last one. */
  async install(disk: Sandbox): Promise<void> {
    const { project, name } = disk.record
    const replaced = this.#disksOf(project).filter(({ record }) => record.name === name)
    this.db.transaction(() => {
      for (const { stored } of replaced) stored.update({ unfinished: true })
      disk.stored.update({ unfinished: false })
    })
    for (const old of replaced) await this.#retire(old)
  }

  /** Keeps a template under a second name too, in place of any that has it. */
  copy(name: string, to: string, project: string): Promise<void> {
    return this.sandboxes.registry.borrowing(() =>
      this.sandboxes.copies.make(
        this.#diskOf(name, project),
        [{ name: to, template: to }],
        { memory: false, durable: true },
        ([copy]) => this.install(copy as Sandbox),
      ),
    )
  }

  async remove(name: string, project: string): Promise<void> {
    await this.#retire(this.#diskOf(name, project))
  }

  #diskOf(name: string, project: string): Sandbox {
    const { root } = this.find(name, project)
    if (root instanceof Sandbox) return root
    throw new HutchError(
      'conflict',
      `The template ${root.name} is built in.`,
      '"hutch prune --all" frees the space that it takes.',
    )
  }

  /** With the cached copies that only it could lead to. */
  async #retire(disk: Sandbox): Promise<void> {
    const { registry } = this.sandboxes
    const copies = registry.withRole('cached').filter(({ record }) => record.originId === disk.id)
    await Promise.all([disk, ...copies].map((one) => registry.retire(one)))
  }

  /** A disk is read by a guest of its own, since the host trusts no file system that a guest has written. */
  #imageOf({ name, root }: Template, tenant: Tenant): Recipe {
    if (!(root instanceof Sandbox)) return root
    return rootRecipe(`an image of the ${name} template`, [root.id, root.record.createdAt], async (spool, job) => {
      await using bench = new Workbench(this.sandboxes, { tenant, backend: root.record.backend }, job)
      return await (await bench.filesOf(root)).readFolder('/', spool)
    })
  }

  #disksOf(project: string): Sandbox[] {
    return this.sandboxes.registry.withRole('template').filter(({ record }) => record.project === project)
  }
}

export function templateOf(root: Sandbox): Template {
  const { name = '', templateVersion: version = '', definition } = root.record
  return { name, version, definition: definition as Definition, root }
}
