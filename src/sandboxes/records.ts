import type { Limits } from '../backends/backend.js'
import type { BackendName, Isolation } from '../protocol/sandbox-api.js'
import type { Database } from '../store/database.js'

/** All that is stored of a sandbox, besides its folder. */
export interface SandboxRecord extends Limits {
  id: string
  project: string
  backend: BackendName
  isolation: Isolation
  template: string
  templateDigest: string
  sudo: boolean
  cwd: string
  envs: Record<string, string>
  metadata: Record<string, string>
  createdAt: number
  /** Null for a session's. It is 0 while one is made or removed, so that the next daemon clears up after a crash. */
  expiresAt: number | null
  /** Whether its source has been written, and is to be mounted. */
  hasSource: boolean
  epoch: number
}

/** A record that is written through to the database. */
export class StoredRecord {
  private constructor(
    private readonly db: Database,
    /** Its place in the order of creation. */
    readonly seq: number,
    public value: Readonly<SandboxRecord>,
  ) {}

  static all(db: Database): StoredRecord[] {
    const rows = db.all<{ seq: number; json: string }>('SELECT seq, json FROM sandboxes ORDER BY seq')
    return rows.map(({ seq, json }) => new StoredRecord(db, seq, JSON.parse(json)))
  }

  static insert(db: Database, value: SandboxRecord): StoredRecord {
    const sql = 'INSERT INTO sandboxes (id, project, json) VALUES (?, ?, ?) RETURNING seq'
    const { seq } = db.get(sql, value.id, value.project, JSON.stringify(value)) as { seq: number }
    return new StoredRecord(db, seq, value)
  }

  update(change: Partial<SandboxRecord>): void {
    this.value = { ...this.value, ...change }
    this.db.run('UPDATE sandboxes SET json = ? WHERE seq = ?', JSON.stringify(this.value), this.seq)
  }

  delete(): void {
    this.db.run('DELETE FROM sandboxes WHERE seq = ?', this.seq)
  }
}
