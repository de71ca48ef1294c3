import { prefixOf, type Roster, type WorkerStatus } from '../../protocol/cluster-api.js'
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import type { Sandbox } from '../../sandboxes/sandbox.js'
import { idPrefix, setIdPrefix } from '../../store/ids.js'
import { LOCAL_PROJECT } from '../../store/projects.js'
import type { Core } from '../core.js'
import { reportOn } from '../projects.js'

/** After this long, an older roster is taken too: the cluster's objects may have been restored from a backup. */
const PATIENCE_MS = 15_000

/** Before any id is made. */
export function takeName(name: string): void {
  const prefix = prefixOf(name)
  const message = `The worker's name "${inline(name)}" does not end in a number below 4096.`
  if (!prefix) throw new HutchError('invalid_argument', message, 'Give it the name of its pod, such as hutch-worker-0.')
  setIdPrefix(prefix)
}

/** A daemon's part in a cluster. It does what it is told by whichever gateway calls, and calls nobody. */
export class Worker {
  /** `project/name` of the templates that are being copied in. */
  readonly arriving = new Set<string>()
  #latest = { version: -1, takenAt: 0 }

  constructor(private readonly core: Core) {
    // It reads templates out for other workers, which is needed most when this one is full.
    core.capacity.exempt = LOCAL_PROJECT
  }

  async follow({ version, keys: wanted, projects, ghosts, obsolete }: Roster): Promise<void> {
    const { core } = this
    if (version < this.#latest.version && performance.now() - this.#latest.takenAt < PATIENCE_MS) return
    this.#latest = { version, takenAt: performance.now() }

    for (const { name, quotas } of projects) {
      core.projects.ensure(name)
      if (JSON.stringify(core.projects.get(name).quotas) !== JSON.stringify(quotas))
        core.projects.setQuotas(name, quotas)
    }
    core.capacity.elsewhere = new Map(projects.map(({ name, inUse }) => [name, inUse]))

    const [had, ids] = [new Set(core.keys.list().map(({ id }) => id)), new Set(wanted.map(({ id }) => id))]
    for (const id of had) if (!ids.has(id)) core.access.revoke(id)
    for (const key of wanted) if (!had.has(key.id)) core.keys.adopt(key)

    core.ghosts.post.courier.learn(ghosts)

    const isObsolete = ({ record }: Sandbox): boolean =>
      obsolete.some(
        ({ kind, project, name, madeAt }) =>
          kind === record.role && project === record.project && name === record.name && record.createdAt <= madeAt,
      )
    for (const disk of this.#images.filter(isObsolete)) {
      // Another gateway's call, or a build, may have taken it away meanwhile.
      if (!this.#images.includes(disk)) continue
      const { role, name = '', project } = disk.record
      await (role === 'template' ? core.catalogue.remove(name, project) : core.sandboxes.registry.retire(disk))
    }
  }

  get status(): WorkerStatus {
    const { capacity, config, projects, ghosts } = this.core
    return {
      ...{ worker: idPrefix(), load: capacity.load },
      hasRoom: capacity.hasRoom(1, config().sandbox.memoryMiB),
      projects: projects.list().map(({ name }) => reportOn(this.core, name)),
      images: this.#images.map(({ record: { role, project, name = '', createdAt } }) => ({
        ...{
          kind: role === 'template' ? ('template' as const) : ('snapshot' as const),
          project,
          name,
          madeAt: createdAt,
        },
      })),
      ghosts: ghosts
        .list({ project: LOCAL_PROJECT })
        .map(({ identity: { id, name, project } }) => ({ id, name, project })),
      removedGhosts: ghosts.trash.list(LOCAL_PROJECT).map(({ name }) => name),
      outbox: ghosts.post.courier.outbox(),
    }
  }

  get #images(): Sandbox[] {
    const all = this.core.sandboxes.registry.withRole('template', 'snapshot')
    return all.filter(
      ({ record }) => record.project !== LOCAL_PROJECT && !this.arriving.has(`${record.project}/${record.name}`),
    )
  }
}
