import { randomBytes } from 'node:crypto'
import type { ClusterKey } from '../protocol/cluster-api.js'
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

/** E2B's clients insist on their own prefix, so a key has both forms. */
export const hashOfKey = (key: string): string => sha256(key.replace(/^e2b_/, 'hutch_'))

export function mintKey({
  project,
  name,
  ghostId,
  readOnly,
  expiresInMs,
}: KeyTerms): Omit<ClusterKey, 'ghost'> & { key: string } {
  const key = `hutch_${randomBytes(24).toString('hex')}`
  const after = (ms: number): string => new Date(Date.now() + ms).toISOString()
  return {
    ...{ id: newId(), key, hash: hashOfKey(key), name, project, createdAt: after(0) },
    ...{ ghostId: ghostId ?? null, readOnly, expiresAt: expiresInMs ? after(expiresInMs) : null },
  }
}

/** The keys of remote callers. Each has 192 random bits, so a plain hash of it gives nothing away. */
export class Keys {
  constructor(private readonly db: Database) {}

  create(terms: KeyTerms): NewKey {
    const { key, ...minted } = mintKey(terms)
    this.adopt(minted)
    return { ...infoOf(this.find(key) as StoredKey), key }
  }

  /** One for a ghost that is not here is left out. */
  adopt({ id, hash, name, project, createdAt, ghostId, readOnly, expiresAt }: Omit<ClusterKey, 'ghost'>): void {
    if (ghostId && !this.db.get('SELECT 1 FROM ghosts WHERE id = ? AND removed_at IS NULL', ghostId)) return
    const scope = [ghostId, Number(readOnly), expiresAt]
    this.db.run('INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, ?, ?)', id, hash, name, project, createdAt, ...scope)
  }

  find(key: string): StoredKey | undefined {
    return this.db.documents<StoredKey>(`${SELECT} WHERE hash = ?`, hashOfKey(key))[0]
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
      findByPrefix(reference.slice(0, 15), matching, 'key', '"hutch keys list" shows them.')
    this.db.run('DELETE FROM keys WHERE id = ?', info.id)
    return infoOf(info)
  }
}
