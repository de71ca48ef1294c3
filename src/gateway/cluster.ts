import { setTimeout as sleep } from 'node:timers/promises'
import {
  type ClusterKey,
  prefixOf,
  type Roster,
  type WorkerStatus,
  workerOf,
  workerStatusSchema,
} from '../protocol/cluster-api.js'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { ProjectReport } from '../protocol/project-api.js'
import { emit } from '../store/signals.js'
import { down, Peer } from './peer.js'
import type { AnyStored, Kind, Objects, Store, Stored } from './store/store.js'

const ANSWER_MS = 10_000
/** So that a flood of requests which each want a fresh view is no flood on the Kubernetes API. */
const LEAST_GAP_MS = 25

export const NO_QUOTAS = { sandboxes: null, memoryMiB: null, diskMiB: null }

/**
 * One gateway's view of the cluster. At each round it reads the objects, tells every worker what that needs of them and
 * hears how it is. Nothing here outlasts the process, and any number of gateways can do so side by side.
 */
export class Cluster {
  /** Whether the objects have been read at all. */
  isKnown = false
  readonly #peers = new Map<string, Peer>()
  readonly #knocking = new Set<Peer>()
  #objects: { version: number; items: AnyStored[] } = { version: 0, items: [] }
  #keys = new Map<string, ClusterKey>()
  #round: Promise<unknown> = Promise.resolve()
  #next: Promise<void> | undefined
  #trouble = ''

  constructor(
    readonly store: Store,
    private readonly secret: string,
  ) {}

  get all(): Peer[] {
    return [...this.#peers.values()].sort((a, b) => (a.prefix < b.prefix ? -1 : 1))
  }

  get up(): Peer[] {
    return this.all.filter(({ isUp }) => isUp)
  }

  objects<K extends Kind>(kind: K): Stored<K>[] {
    return this.#objects.items.filter((one) => one.kind === kind) as Stored<K>[]
  }

  /** It may have been made through another gateway a moment ago. */
  async keyWith(hash: string): Promise<ClusterKey | undefined> {
    if (!this.#keys.has(hash)) await this.refresh()
    return this.#keys.get(hash)
  }

  /** The worker that an id is from. Nothing, for what cannot be an id of this cluster. */
  async peerOf(id: string): Promise<Peer | undefined> {
    const prefix = workerOf(id)
    if (!/^[\da-f]{3}$/.test(prefix)) return undefined
    if (!this.#peers.get(prefix)?.isUp) await this.refresh()
    const peer = this.#peers.get(prefix)
    if (peer?.isUp) return peer
    // A pod that is being replaced is not listed at all for a moment, and a new gateway has never seen it.
    if (peer || Number.parseInt(prefix, 16) <= Number.parseInt(this.all.at(-1)?.prefix ?? '0', 16) + 1)
      throw down(peer?.name ?? `number ${Number.parseInt(prefix, 16)}`)
    return undefined
  }

  /** For what every worker can answer, a refusal too. */
  get any(): Peer {
    const peer = this.up[0]
    if (peer) return peer
    throw new HutchError('daemon_unavailable', 'No worker is up.', 'Try again shortly.')
  }

  /** With `except`, what all the others have. */
  reportOn(name: string, except?: Peer): ProjectReport {
    const reports = this.all.flatMap((peer) =>
      peer === except ? [] : (peer.status?.projects.filter((one) => one.name === name) ?? []),
    )
    const sum = (read: (report: ProjectReport) => number): number =>
      reports.reduce((total, one) => total + read(one), 0)
    return {
      name,
      quotas: this.objects('project').find((one) => one.name === name)?.value.quotas ?? NO_QUOTAS,
      inUse: {
        sandboxes: sum(({ inUse }) => inUse.sandboxes),
        memoryMiB: sum(({ inUse }) => inUse.memoryMiB),
        diskMiB: sum(({ inUse }) => inUse.diskMiB),
      },
      total: {
        sandboxesCreated: sum(({ total }) => total.sandboxesCreated),
        sandboxSeconds: sum(({ total }) => total.sandboxSeconds),
        memoryMiBSeconds: sum(({ total }) => total.memoryMiBSeconds),
      },
    }
  }

  /** Resolves after a round that has begun after this call. While Kubernetes does not answer, the last view stands. */
  refresh(): Promise<void> {
    this.#next ??= this.#round.then(() => {
      this.#next = undefined
      const round = this.#goRound()
      this.#round = Promise.all([round, sleep(LEAST_GAP_MS)])
      return round
    })
    return this.#next
  }

  async #goRound(): Promise<void> {
    await this.#read().then(
      () => this.#tell(''),
      (thrown) => this.#tell(HutchError.from(thrown).message),
    )
    if (!this.isKnown) return
    // Nobody waits long for one that was down. If it is back, it answers at once.
    const calls = this.all
      .filter((peer) => peer.url && !this.#knocking.has(peer))
      .map((peer) => (peer.isUp ? this.#call(peer) : Promise.race([this.#call(peer), sleep(250)])))
    await Promise.all(calls)
  }

  async #read(): Promise<void> {
    const [urls, objects] = await Promise.all([this.store.workers(), this.store.list(['key', 'project', 'image'])])
    this.#objects = objects
    this.#keys = new Map(this.objects('key').map(({ value }) => [value.hash, value]))
    this.isKnown = true
    for (const name of urls.keys()) {
      const prefix = prefixOf(name)
      if (prefix && !this.#peers.has(prefix)) this.#peers.set(prefix, new Peer(prefix, name, this.secret))
    }
    for (const peer of this.all) {
      if (peer.isUp && peer.url !== urls.get(peer.name)) this.#lose(peer, 'Its pod has gone.')
      peer.moveTo(urls.get(peer.name))
    }
  }

  async #call(peer: Peer): Promise<void> {
    this.#knocking.add(peer)
    try {
      const status = workerStatusSchema.parse(
        await peer.tell('PUT', '/roster', this.#rosterFor(peer), AbortSignal.timeout(ANSWER_MS)),
      )
      if (status.worker !== peer.prefix)
        throw new HutchError(
          'invalid_config',
          `It has the number ${Number.parseInt(status.worker, 16)}.`,
          'Correct its --worker.',
        )
      if (!peer.isUp) emit('notice', { message: 'A worker is up.', worker: peer.name })
      Object.assign(peer, { status, isUp: true, trouble: '' })
    } catch (thrown) {
      this.#lose(peer, HutchError.from(thrown).message)
    } finally {
      this.#knocking.delete(peer)
    }
  }

  /** Its disks still count, and nothing of it runs. */
  #lose(peer: Peer, why: string): void {
    if (why !== peer.trouble) {
      const message = `A worker is not used. ${inline(why)}`
      if (!emit('notice', { message, worker: peer.name })) console.error(`${peer.name}: ${message}`)
    }
    const idle = (status: WorkerStatus): WorkerStatus => ({
      ...status,
      projects: status.projects.map((one) => ({ ...one, inUse: { ...one.inUse, sandboxes: 0, memoryMiB: 0 } })),
    })
    Object.assign(peer, { isUp: false, trouble: why, status: peer.status && idle(peer.status) })
  }

  #rosterFor(peer: Peer): Roster {
    const keys = [...this.#keys.values()]
    const projects = new Set([
      ...this.objects('project').map(({ name }) => name),
      ...keys.map(({ project }) => project),
    ])
    const obsolete = ({ isRemoved, ...image }: Objects['image']): Roster['obsolete'] =>
      isRemoved ? [image] : image.kind === 'snapshot' ? [{ ...image, madeAt: image.madeAt - 1 }] : []
    return {
      version: this.#objects.version,
      keys: keys.filter(({ ghostId }) => !ghostId || workerOf(ghostId) === peer.prefix),
      projects: [...projects].map((name) => this.reportOn(name, peer)),
      ghosts: Object.fromEntries(
        this.all.flatMap(({ prefix, status }) => (status && prefix !== peer.prefix ? [[prefix, status.ghosts]] : [])),
      ),
      obsolete: this.objects('image').flatMap(({ value }) => obsolete(value)),
    }
  }

  #tell(trouble: string): void {
    if (trouble && trouble !== this.#trouble) emit('failure', { message: trouble }) || console.error(trouble)
    this.#trouble = trouble
  }
}
