import { randomBytes } from 'node:crypto'
import type { KeyInfo, NewKey } from '../protocol/project-api.js'
import { sha256 } from './blobs.js'
import type { Database } from './database.js'
import { findByPrefix, newId } from './ids.js'

const SELECT = `SELECT json_object('id', id, 'name', name, 'project', project, 'ghostId', ghost_id,
  'ghost', (SELECT name FROM ghosts WHERE ghosts.id = ghost_id), 'readOnly', json(iif(read_only, 'true', 'false')),
  'expiresAt', expires_at, 'createdAt', created_at) AS json FROM keys`

export type StoredKey = KeyInfo & { ghostId: string | null }

export interface KeyTerms {
  project: string
  name: string
  ghostId: string | undefined
  readOnly: boolean
  expiresInMs?: number | undefined
}

const infoOf = ({ ghostId: _, ...info }: StoredKey): KeyInfo => info

/** The keys of remote callers. Each has 192 random bits, so a plain hash of it gives nothing away. */
export class Keys {
  constructor(private readonly db: Database) {}

  create({ project, name, ghostId, readOnly, expiresInMs }: KeyTerms): NewKey {
    const key = `hutch_${randomBytes(24).toString('hex')}`
    const after = (ms: number): string => new Date(Date.now() + ms).toISOString()
    const scope = [ghostId ?? null, Number(readOnly), expiresInMs ? after(expiresInMs) : null]
    this.db.run(
      'INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, ?, ?)',
      newId(),
      sha256(key),
      name,
      project,
      after(0),
      ...scope,
    )
    return { ...infoOf(this.find(key) as StoredKey), key }
  }

  /** E2B's clients insist on their own prefix, so a key has both forms. */
  find(key: string): StoredKey | undefined {
    return this.db.documents<StoredKey>(`${SELECT} WHERE hash = ?`, sha256(key.replace(/^e2b_/, 'hutch_')))[0]
  }

  withId(id: string): StoredKey | undefined {
    return this.db.documents<StoredKey>(`${SELECT} WHERE id = ?`, id)[0]
  }

  get(id: string): KeyInfo | undefined {
    const key = this.withId(id)
    return key && infoOf(key)
  }

  list(): KeyInfo[] {
    return this.db.documents<StoredKey>(`${SELECT} ORDER BY rowid`).map(infoOf)
  }

  expiredIds(): string[] {
    const sql = 'SELECT id FROM keys WHERE expires_at <= ?'
    return this.db.all<{ id: string }>(sql, new Date().toISOString()).map(({ id }) => id)
  }

  /** By a start of its id, or by the key itself. */
  revoke(reference: string): KeyInfo {
    const matching = (prefix: string): StoredKey[] =>
      this.db.documents(`${SELECT} WHERE instr(id, ?) = 1 LIMIT 2`, prefix)
    // A key that is mistyped is not repeated whole in the error.
    const info =
      this.find(reference.trim()) ??
      findByPrefix(reference.slice(0, 13), matching, 'key', '"hutch keys list" shows them.')
    this.db.run('DELETE FROM keys WHERE id = ?', info.id)
    return infoOf(info)
  }
}
