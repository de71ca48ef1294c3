import type { Limits } from '../backends/backend.js'
import { onceEach } from '../protocol/once-each.js'
import type { BackendName } from '../protocol/sandbox-api.js'
import type { Template, Tenant } from '../sandboxes/factory.js'
import type { Granting } from '../sandboxes/grants.js'
import { Sandbox } from '../sandboxes/sandbox.js'
import type { Sandboxes } from '../sandboxes/sandboxes.js'
import { EMPTY } from '../templates/definition.js'
import type { Job } from '../templates/image-cache.js'
import { GuestFiles } from './guest-files.js'

/** The files of a stage so far. */
export type Root = Template['root']

/** What the record of a build step has as its template. No template can have this name. */
export const BUILD_TEMPLATE = '(build)'

export interface WorkbenchOptions {
  tenant: Tenant
  backend: BackendName
  resources?: Partial<Record<keyof Limits, number>> | undefined
  grant?: Granting
  noCache?: boolean | undefined
}

/** Where a build's steps run. It has one sandbox at a time, and keeps a copy of the disk after each step. */
export class Workbench implements AsyncDisposable {
  /** The ids of the copies that it has found or made. */
  readonly stepIds: string[] = []
  #open: { sandbox: Sandbox; root: Root } | undefined
  readonly #job: Job

  constructor(
    private readonly sandboxes: Sandboxes,
    private readonly options: WorkbenchOptions,
    { signal, onProgress }: Job,
  ) {
    const notify = onceEach(onProgress)
    this.#job = { signal, onProgress: (progress) => (progress.level === 'notice' ? notify : onProgress)(progress) }
  }

  /** Stands for `root` among the inputs of a step. */
  keyOf(root: Root): unknown {
    return root instanceof Sandbox ? root.id : [root.name, root.inputs]
  }

  /** What this step gave when it was last run on `root`. */
  find(root: Root, inputs: unknown): Sandbox | undefined {
    const { tenant, noCache } = this.options
    const found = noCache ? undefined : this.sandboxes.shelf.find(tenant.project, this.#inputsOf(root, inputs))
    if (found) this.stepIds.push(found.id)
    return found
  }

  async step(root: Root, inputs: unknown, work: (files: GuestFiles) => Promise<void>): Promise<Sandbox> {
    const sandbox = await this.#on(root)
    await work(new GuestFiles(sandbox.guest, this.#job.signal))
    const result = await this.sandboxes.shelf.keep(sandbox, this.#inputsOf(root, inputs), { memory: false })
    this.#open = { sandbox, root: result }
    this.stepIds.push(result.id)
    return result
  }

  /** They are for reading, until the next call. */
  async filesOf(root: Root): Promise<GuestFiles> {
    return new GuestFiles((await this.#on(root)).guest, this.#job.signal)
  }

  /** The next step has a sandbox of its own. */
  async close(): Promise<void> {
    const sandbox = this.#open?.sandbox
    this.#open = undefined
    if (sandbox) await this.sandboxes.registry.remove(sandbox)
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #inputsOf(root: Root, inputs: unknown): unknown {
    return ['step', this.options.backend, this.options.resources?.diskMiB, this.keyOf(root), inputs]
  }

  async #on(root: Root): Promise<Sandbox> {
    if (this.#open?.root === root) return this.#open.sandbox
    await this.close()
    const { tenant, backend, resources, grant } = this.options
    const { factory, origins } = this.sandboxes
    const template = { name: BUILD_TEMPLATE, version: '', definition: { ...EMPTY, spec: { resources } }, root }
    const plan = await factory.plan({ template, backend, role: 'build' }, tenant, this.#job)
    return origins.make(plan, async (sandbox) => {
      const { onProgress, signal } = this.#job
      // Both end with the sandbox.
      sandbox.hold(onProgress)
      sandbox.egress.attend({
        reachesPrivateHosts: false,
        onRefusal: ({ message, hint }) => onProgress({ level: 'notice', text: `${message} ${hint}` }),
      })
      await grant?.(sandbox, this.#job)
      await sandbox.startOrFail(signal)
      this.#open = { sandbox, root }
      return sandbox
    })
  }
}
