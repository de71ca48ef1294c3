import { createHash } from 'node:crypto'
import { HutchError } from '../protocol/errors.js'
import type { Database } from './database.js'

export const sha256 = (bytes: Buffer | string): string => createHash('sha256').update(bytes).digest('hex')

/** File contents by their SHA-256. Sessions on the same project share them. */
export class Blobs {
  constructor(private readonly db: Database) {}

  put(bytes: Buffer): string {
    const hash = sha256(bytes)
    this.db.run('INSERT OR IGNORE INTO blobs (hash, bytes) VALUES (?, ?)', hash, bytes)
    return hash
  }

  get(hash: string): Buffer {
    const row = this.db.get<{ bytes: Buffer }>('SELECT bytes FROM blobs WHERE hash = ?', hash)
    if (!row) throw new HutchError('not_found', `No stored file has the hash ${hash}.`, 'Take the diff again.')
    return row.bytes
  }
}
