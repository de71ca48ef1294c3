import { readFileSync, statSync } from 'node:fs'
import * as z from 'zod'
import { decodeSaved } from '../../protocol/saved-text.js'
import { writePrivate } from '../../store/flush.js'
import { type CredentialStore, sourceError } from './source.js'

const contentSchema = z.record(z.string(), z.string())

/** A JSON object of names and values, unencrypted, that only its owner may read. */
export function file(path: string): CredentialStore {
  function load(): Map<string, string> {
    const stat = statSync(path, { throwIfNoEntry: false })
    if (!stat) return new Map()
    if (stat.mode & 0o077) throw sourceError(`others may read ${path}`, `Run: chmod 600 ${path}`)
    const text = decodeSaved(readFileSync(path)).trim()
    try {
      return new Map(Object.entries(contentSchema.parse(JSON.parse(text || '{}'))))
    } catch {
      throw sourceError(`${path} is not a JSON object of names and values`, 'Mend it, or move it away.')
    }
  }
  const save = (values: Map<string, string>): void =>
    writePrivate(path, `${JSON.stringify(Object.fromEntries(values), null, 2)}\n`)

  return {
    read: async (name) => load().get(name),
    write: async (name, value) => save(load().set(name, value)),
    async remove(name) {
      const values = load()
      if (values.delete(name)) save(values)
    },
  }
}
