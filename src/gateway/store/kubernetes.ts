import { readFileSync } from 'node:fs'
import { ApiException, CoreV1Api, KubeConfig, type V1ConfigMap } from '@kubernetes/client-node'
import { until } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { sha256 } from '../../store/blobs.js'
import type { AnyStored, Kind, Objects, Store, Stored } from './store.js'

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount'
const WORKERS = 'app.kubernetes.io/name=hutch,app.kubernetes.io/component=worker'
const KIND_LABEL = 'hutch/kind'
const PATIENCE_MS = 10_000

/** Ours may hold what a name of Kubernetes may not. */
const nameOf = (kind: Kind, name: string): string =>
  `hutch-${kind}-${name
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '-')
    .slice(0, 60)}-${sha256(name).slice(0, 10)}`

const storedIn = ({ metadata, data = {} }: V1ConfigMap): AnyStored =>
  ({
    kind: metadata?.labels?.[KIND_LABEL],
    name: data.name,
    value: JSON.parse(data.json ?? ''),
    version: metadata?.resourceVersion,
  }) as AnyStored

/** The pods and the ConfigMaps of the gateway's own namespace, by its own service account and never by a kubeconfig. */
export class KubernetesStore implements Store {
  readonly #api: CoreV1Api
  readonly #namespace = readFileSync(`${ACCOUNT}/namespace`, 'utf8').trim()

  constructor() {
    const config = new KubeConfig()
    config.loadFromCluster()
    this.#api = config.makeApiClient(CoreV1Api)
  }

  async workers(): ReturnType<Store['workers']> {
    const pods = await this.#ask(this.#api.listNamespacedPod({ namespace: this.#namespace, labelSelector: WORKERS }))
    const entries = (pods?.items ?? []).flatMap(({ metadata, spec, status }): [string, string | undefined][] => {
      const port = spec?.containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === 'api')?.containerPort
      const address = status?.podIP?.includes(':') ? `[${status.podIP}]` : status?.podIP
      const url = address && port && status?.phase === 'Running' ? `http://${address}:${port}` : undefined
      return metadata?.name ? [[metadata.name, url]] : []
    })
    return new Map(entries)
  }

  async list(kinds: Kind[]): ReturnType<Store['list']> {
    const labelSelector = `${KIND_LABEL} in (${kinds})`
    const list = await this.#ask(this.#api.listNamespacedConfigMap({ namespace: this.#namespace, labelSelector }))
    return { version: Number(list?.metadata?.resourceVersion) || 0, items: list?.items.map(storedIn) ?? [] }
  }

  async get<K extends Kind>(kind: K, name: string): Promise<Stored<K> | undefined> {
    const found = await this.#ask(
      this.#api.readNamespacedConfigMap({ namespace: this.#namespace, name: nameOf(kind, name) }),
      404,
    )
    return found && (storedIn(found) as Stored<K>)
  }

  async put<K extends Kind>(kind: K, own: string, value: Objects[K], resourceVersion?: string): Promise<boolean> {
    const [namespace, name] = [this.#namespace, nameOf(kind, own)]
    const body = {
      metadata: { name, resourceVersion, labels: { [KIND_LABEL]: kind } },
      data: { name: own, json: JSON.stringify(value) },
    }
    const written = resourceVersion
      ? this.#ask(this.#api.replaceNamespacedConfigMap({ namespace, name, body }), 404, 409)
      : this.#ask(this.#api.createNamespacedConfigMap({ namespace, body }), 409)
    return (await written) !== undefined
  }

  async remove({ kind, name, version }: Pick<AnyStored, 'kind' | 'name' | 'version'>): Promise<void> {
    const request = {
      namespace: this.#namespace,
      name: nameOf(kind, name),
      body: { preconditions: { resourceVersion: version } },
    }
    await this.#ask(this.#api.deleteNamespacedConfigMap(request), 404, 409)
  }

  /** Nothing, for one of the `expected` statuses. */
  #ask<Answer>(request: Promise<Answer>, ...expected: number[]): Promise<Answer | undefined> {
    return until(request, AbortSignal.timeout(PATIENCE_MS)).catch((thrown) => {
      if (thrown instanceof ApiException && expected.includes(thrown.code)) return undefined
      const why = thrown instanceof ApiException ? `answered ${thrown.code}` : 'does not answer'
      throw new HutchError(
        'daemon_unavailable',
        `The Kubernetes API ${why}.`,
        "Try again. If it lasts, check the gateway's Role.",
        { cause: thrown },
      )
    })
  }
}
