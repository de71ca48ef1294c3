import { randomBytes } from 'node:crypto'
import type { KeyInfo, NewKey } from '../protocol/project-api.js'
import { sha256 } from './blobs.js'
import type { Database } from './database.js'
import { findByPrefix, newId } from './ids.js'

const SELECT = 'SELECT id, name, project, created_at AS createdAt FROM keys'

/** The keys of remote callers. Each has 192 random bits, so a plain hash of it gives nothing away. */
export class Keys {
  constructor(private readonly db: Database) {}

  create(project: string, name: string): NewKey {
    const key = `hutch_${randomBytes(24).toString('hex')}`
    const info = { id: newId(), name, project, createdAt: new Date().toISOString() }
    this.db.run('INSERT INTO keys VALUES (?, ?, ?, ?, ?)', info.id, sha256(key), name, project, info.createdAt)
    return { ...info, key }
  }

  find(key: string): KeyInfo | undefined {
    return this.db.get(`${SELECT} WHERE hash = ?`, sha256(key))
  }

  list(): KeyInfo[] {
    return this.db.all(`${SELECT} ORDER BY rowid`)
  }

  /** By a start of its id, or by the key itself. */
  revoke(reference: string): KeyInfo {
    const matching = (prefix: string): KeyInfo[] => this.db.all(`${SELECT} WHERE instr(id, ?) = 1 LIMIT 2`, prefix)
    // A key that is mistyped is not repeated whole in the error.
    const info =
      this.find(reference.trim()) ??
      findByPrefix(reference.slice(0, 13), matching, 'key', '"hutch keys list" shows them.')
    this.db.run('DELETE FROM keys WHERE id = ?', info.id)
    return info
  }
}
