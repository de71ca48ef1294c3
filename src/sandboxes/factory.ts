import { mkdir, open } from 'node:fs/promises'
import { join } from 'node:path'
import { type Backend, type Limits, type Machine, SOURCE_FILE } from '../backends/backend.js'
import { defaultLimits } from '../backends/limits.js'
import type { Broker } from '../broker/broker.js'
import { HutchError } from '../protocol/errors.js'
import type { BackendName, CreateSandbox, Isolation } from '../protocol/sandbox-api.js'
import { USER_HOME, WORKSPACE } from '../protocol/workspace.js'
import type { Config } from '../store/config.js'
import { newId } from '../store/ids.js'
import type { Job, Recipe } from '../templates/image-cache.js'
import type { Templates } from '../templates/templates.js'
import { chooseLimits, requireCapability } from './capabilities.js'
import type { Capacity } from './capacity.js'
import { lifetimeOf, type SandboxRecord, type StoredRecord } from './records.js'
import { Sandbox } from './sandbox.js'

/** A machine starts while its source is being written, so the file is first made sparse and large enough for any. */
const MAX_SOURCE_BYTES = 8 * 2 ** 30

/** On whose behalf something is done. */
export interface Tenant {
  project: string
  /** Whether emulation and `namespace` may be used. */
  allowsWeakIsolation: boolean
  /** Whether its rules may lead to the host's own loopback and network. */
  reachesPrivateHosts?: boolean
}

export interface SandboxRequest extends Omit<CreateSandbox, 'template' | 'snapshot'> {
  template: Recipe
  /** A session's sandbox has no lifetime of its own. It runs while it is held. */
  forSession?: boolean
}

export interface FactoryOptions {
  /** Holds a folder for each sandbox. */
  folder: string
  templates: Templates
  backends: Record<BackendName, Backend>
  capacity: Capacity
  broker: Broker
  config(): Config
}

/** Turns a request into a record, and a record into a sandbox that can be powered on. */
export class SandboxFactory {
  constructor(private readonly options: FactoryOptions) {}

  /** Checks the request, and builds its template if need be. */
  async plan(request: SandboxRequest, tenant: Tenant, job: Job): Promise<SandboxRecord> {
    const { backends, templates, capacity, config } = this.options
    const { backend: name = config().sandbox.backend, template, forSession, envs = {}, metadata = {} } = request
    const backend = backends[name]
    const sudo = request.sudo ?? backend.capabilities().includes('sudo')
    if (sudo) requireCapability(name, backend, 'sudo')
    const isolation = await backend.isolation(job)
    requireIsolation(tenant, isolation)
    const limits = chooseLimits(name, backend, request, defaultLimits(config(), isolation))
    capacity.requirePossible(limits)
    const { digest } = await templates.pin(backend.imageFor(template, limits), job)
    const id = newId()
    return {
      ...{ id, folder: id, project: tenant.project, backend: name, isolation, ...limits, sudo, envs, metadata },
      ...{ template: template.name, templateDigest: digest, createdAt: Date.now(), hasSource: false, epoch: 0 },
      ...{ ...lifetimeOf(request), expiresAt: null, paused: false, unfinished: true },
      ...(forSession ? { role: 'session', cwd: WORKSPACE } : { role: 'sandbox', cwd: USER_HOME }),
    }
  }

  async makeFolder({ folder }: Sandbox): Promise<void> {
    await mkdir(folder, { recursive: true, mode: 0o700 })
    const source = await open(join(folder, SOURCE_FILE), 'wx')
    await source.truncate(MAX_SOURCE_BYTES).finally(() => source.close())
  }

  load(stored: StoredRecord): Sandbox {
    const backend = this.options.backends[stored.value.backend]
    return new Sandbox({
      stored,
      backend,
      broker: this.options.broker,
      root: this.options.folder,
      launch: (job) => this.#launch(stored, backend, job),
    })
  }

  async #launch(stored: StoredRecord, backend: Backend, job: Job): Promise<Machine> {
    const { templates, capacity } = this.options
    const isolation = await backend.isolation(job)
    stored.update({ isolation, ...(stored.value.role === 'session' && this.#sessionLimits(stored.value, isolation)) })
    const { id, role, project, templateDigest, cpus, memoryMiB, diskMiB } = stored.value
    const limits = { cpus, memoryMiB, diskMiB }
    // A spare takes its room when it is handed out.
    if (role !== 'spare') await capacity.claim(id, project, limits, job.signal)
    try {
      const [template, folder] = [await templates.open(templateDigest), join(this.options.folder, stored.value.folder)]
      const machine = await backend.start({ id, folder, template, ...limits }, job)
      const stop = machine.stop.bind(machine)
      return Object.assign(machine, { stop: () => stop().finally(() => capacity.release(id)) })
    } catch (error) {
      capacity.release(id)
      throw error
    }
  }

  /** A session follows config.yaml, so that one that ran out of memory can be resumed with more. */
  #sessionLimits({ backend, diskMiB }: SandboxRecord, isolation: Isolation): Limits {
    const { backends, config } = this.options
    return { ...chooseLimits(backend, backends[backend], {}, defaultLimits(config(), isolation)), diskMiB }
  }
}

export function requireIsolation(
  { allowsWeakIsolation }: Pick<Tenant, 'allowsWeakIsolation'>,
  isolation: Isolation,
): void {
  if (isolation === 'hardware' || allowsWeakIsolation) return
  const what = isolation === 'emulation' ? 'Emulated' : 'Namespace'
  throw new HutchError(
    'permission_denied',
    `${what} sandboxes are a weaker boundary than hardware VMs, and are not served off loopback.`,
    'To serve them all the same, add --allow-weak-isolation to "hutch serve".',
  )
}
