// All that a gateway does not keep itself: who the workers are, and a few small objects.
import type { ClusterKey, NamedImage } from '../../protocol/cluster-api.js'
import type { Quotas } from '../../protocol/project-api.js'

export interface Objects {
  key: ClusterKey
  project: { name: string; quotas: Quotas }
  image: NamedImage & { isRemoved: boolean; writtenAt?: number }
  /** The one worker on which a ghost of this name may be, a project's Agents API, or the files of an E2B build. */
  claim: { name: string; worker: string; claimedAt: number }
}

export type Kind = keyof Objects

/** `version` changes with each write. */
export interface Stored<K extends Kind> {
  kind: K
  name: string
  value: Objects[K]
  version: string
}

export type AnyStored = { [K in Kind]: Stored<K> }[Kind]

export interface Store {
  /** The URL of each worker by its name, or nothing while its pod does not run. */
  workers(): Promise<Map<string, string | undefined>>
  /** `version` grows with each write to any. */
  list(kinds: Kind[]): Promise<{ version: number; items: AnyStored[] }>
  get<K extends Kind>(kind: K, name: string): Promise<Stored<K> | undefined>
  /** Writes only over that version, or with none only where there is nothing. Returns whether it has. */
  put<K extends Kind>(kind: K, name: string, value: Objects[K], version?: string): Promise<boolean>
  /** Unless it has been written since. */
  remove(stored: Pick<AnyStored, 'kind' | 'name' | 'version'>): Promise<void>
}

/** Reads, changes and writes, again if somebody else was quicker. With nothing from `change`, nothing is written. */
export async function update<K extends Kind>(
  store: Store,
  kind: K,
  name: string,
  change: (value: Objects[K] | undefined) => Objects[K] | undefined,
): Promise<Objects[K] | undefined> {
  for (;;) {
    const stored = await store.get(kind, name)
    const value = change(stored?.value)
    if (!value) return stored?.value
    if (await store.put(kind, name, value, stored?.version)) return value
  }
}
