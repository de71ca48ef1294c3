import { sha256 } from '../store/blobs.js'
import type { Database } from '../store/database.js'
import { refusal } from './refusals.js'

const KEPT_MS = 24 * 60 * 60_000

/** A request that may be a repeat. Without a key it never is. */
export interface Claim {
  project: string
  path: string
  key: string | undefined
  body: unknown
}

/** What became of the requests that had an Idempotency-Key. */
export class Receipts {
  constructor(private readonly db: Database) {}

  /**
   * Takes a request once, and resolves with the id that its `commit` gave. `prepare` may run for each of several
   * repeats at once, and so changes nothing. What `commit` stores is on disk with the receipt, or neither is.
   */
  async once(claim: Claim, prepare: () => Promise<() => string>): Promise<string> {
    const { project, path, key, body } = claim
    const hash = key === undefined ? '' : sha256(JSON.stringify(body))
    const earlier = this.#resultOf(claim, hash)
    if (earlier !== undefined) return earlier
    const commit = await prepare()
    return (
      this.#resultOf(claim, hash) ??
      this.db.durably(() => {
        const result = commit()
        const sql = 'INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?)'
        if (key !== undefined) this.db.run(sql, project, path, key, hash, result, Date.now())
        return result
      })
    )
  }

  trim(): void {
    this.db.run('DELETE FROM receipts WHERE created_at < ?', Date.now() - KEPT_MS)
  }

  #resultOf({ project, path, key }: Claim, hash: string): string | undefined {
    const sql = 'SELECT hash, result FROM receipts WHERE project = ? AND path = ? AND key = ?'
    const receipt = this.db.get<{ hash: string; result: string }>(sql, project, path, key ?? null)
    if (!receipt || receipt.hash === hash) return receipt?.result
    const message = 'That Idempotency-Key has been used with another body.'
    throw refusal('Idempotency-Key', message, 'Give each new request a new one.', 'conflict')
  }
}
