import { randomBytes } from 'node:crypto'
import { SIGN_IN_PREFIX } from '../protocol/sandbox-names.js'
import { sha256 } from './blobs.js'
import type { Database } from './database.js'

const LIFETIME_MS = 30 * 86_400_000

/** Where a browser has the app: the host that it names, and the loopback port that this comes to. */
export interface Place {
  host: string
  port: number
}

/** The browsers that act as the owner. Each is known by the hash of its token, which is its id. */
export class SignIns {
  constructor(private readonly db: Database) {}

  /** Returns its token. */
  create({ host, port }: Place): string {
    const token = `${SIGN_IN_PREFIX}${randomBytes(24).toString('hex')}`
    this.db.run('INSERT INTO sign_ins VALUES (?, ?, ?, ?)', sha256(token), host, port, Date.now() + LIFETIME_MS)
    return token
  }

  /** A token counts only at the host that it was given to. */
  idOf(token: string, host: string): string | undefined {
    const sql = 'SELECT id FROM sign_ins WHERE id = ? AND host = ? AND expires_at > ?'
    return this.db.get<{ id: string }>(sql, sha256(token), host, Date.now())?.id
  }

  /** Newest first. */
  places(): Place[] {
    return this.db.all('SELECT host, port FROM sign_ins ORDER BY rowid DESC')
  }

  /** Removes one, or with no id all. Both of these return the ids that have gone. */
  remove(id?: string): string[] {
    return this.#delete('id = ifnull(?, id)', id ?? null)
  }

  removeExpired(): string[] {
    return this.#delete('expires_at <= ?', Date.now())
  }

  #delete(condition: string, value: string | number | null): string[] {
    const ids = this.db.all<{ id: string }>(`SELECT id FROM sign_ins WHERE ${condition}`, value).map(({ id }) => id)
    for (const id of ids) this.db.run('DELETE FROM sign_ins WHERE id = ?', id)
    return ids
  }
}
