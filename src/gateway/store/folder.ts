import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { errnoOf } from '../../protocol/errors.js'
import { sha256 } from '../../store/blobs.js'
import { newId } from '../../store/ids.js'
import type { AnyStored, Kind, Objects, Store, Stored } from './store.js'

/** For one gateway in front of a fixed list of workers, with no Kubernetes. Nobody else may write to its folder. */
export class FolderStore implements Store {
  constructor(
    private readonly folder: string,
    private readonly urls: string[],
  ) {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
  }

  async workers(): Promise<Map<string, string>> {
    return new Map(this.urls.map((url, ordinal) => [`worker-${ordinal}`, url]))
  }

  async list(kinds: Kind[]): ReturnType<Store['list']> {
    return { version: Date.now(), items: this.#all().filter(({ kind }) => kinds.includes(kind)) }
  }

  async get<K extends Kind>(kind: K, name: string): Promise<Stored<K> | undefined> {
    return this.#read(this.#pathOf(kind, name)) as Stored<K> | undefined
  }

  async put<K extends Kind>(kind: K, name: string, value: Objects[K], version?: string): Promise<boolean> {
    const path = this.#pathOf(kind, name)
    if (this.#read(path)?.version !== version) return false
    writeFileSync(`${path}.part`, JSON.stringify({ kind, name, value, version: newId() }), { flush: true })
    renameSync(`${path}.part`, path)
    return true
  }

  async remove({ kind, name, version }: Pick<AnyStored, 'kind' | 'name' | 'version'>): Promise<void> {
    const path = this.#pathOf(kind, name)
    if (this.#read(path)?.version === version) rmSync(path)
  }

  #pathOf(kind: Kind, name: string): string {
    return join(this.folder, `${kind}-${sha256(name)}.json`)
  }

  #all(): AnyStored[] {
    return readdirSync(this.folder).flatMap(
      (name) => (name.endsWith('.json') && this.#read(join(this.folder, name))) || [],
    )
  }

  #read(path: string): AnyStored | undefined {
    try {
      return JSON.parse(readFileSync(path, 'utf8'))
    } catch (error) {
      if (errnoOf(error) === 'ENOENT') return undefined
      throw error
    }
  }
}
