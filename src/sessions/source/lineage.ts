import type { Change } from '../../protocol/diff-api.js'
import { violation } from '../../protocol/frames.js'
import type { SourceSettings } from '../../protocol/schemas.js'
import type { Database } from '../../store/database.js'
import { newId } from '../../store/ids.js'
import type { Trees } from '../trees.js'

export interface GuestCommit {
  id: string
  tree: string
}

/** Where a baseline stands in git, on either side. */
export interface Origin {
  /** HEAD of the owner's repository. */
  commit?: string | undefined
  /** The owner's commits that the guest has, by their real ids, and the newest of them. */
  commits: Record<string, GuestCommit>
  head?: string | undefined
  /** The guest's commit of the baseline. */
  tip?: GuestCommit
}

export interface Start {
  settings: SourceSettings
  origin: Origin
}

/** For a client that states none, and for a session that was stored without them. */
export const PLAIN_SETTINGS: SourceSettings = { include: [], history: { commits: 0, sizeMiB: 0 }, format: 'sha1' }

/** How a baseline came about: a copy, and then syncs. After a rewind those branch, so they form a tree. */
export class Lineage {
  constructor(
    private readonly db: Database,
    private readonly trees: Trees,
    private readonly sessionId: string,
  ) {}

  begin(start: Start): void {
    this.db.run('INSERT OR IGNORE INTO sources (session_id, json) VALUES (?, ?)', this.sessionId, JSON.stringify(start))
  }

  get settings(): SourceSettings {
    return this.#start.settings
  }

  get origin(): Origin {
    const sql = 'SELECT origin AS json FROM syncs WHERE session_id = ? AND id = ?'
    return this.db.documents<Origin>(sql, this.sessionId, this.current)[0] ?? this.#start.origin
  }

  /** The last sync that the baseline has had. */
  get current(): string | null {
    const sql = 'SELECT sync_id AS id FROM sources WHERE session_id = ?'
    return this.db.get<{ id: string | null }>(sql, this.sessionId)?.id ?? null
  }

  get hasSyncs(): boolean {
    return this.db.get('SELECT 1 FROM syncs WHERE session_id = ?', this.sessionId) !== undefined
  }

  /** Stores a sync that follows the current one, before the guest has it: the guest may get it though no answer comes. */
  propose(origin: Origin, changes: Change[]): string {
    const id = newId()
    this.begin(this.#start)
    const values = [id, this.current, JSON.stringify(origin), JSON.stringify(changes)]
    this.db.run(
      'INSERT INTO syncs (session_id, id, parent_id, origin, changes) VALUES (?, ?, ?, ?, ?)',
      this.sessionId,
      ...values,
    )
    return id
  }

  withdraw(id: string): void {
    this.db.run('DELETE FROM syncs WHERE session_id = ? AND id = ?', this.sessionId, id)
  }

  /** Takes out of the baseline the syncs that `id` does not follow, and puts in those that it does. */
  moveTo(id: string | null): void {
    if (id === this.current) return
    const [from, to] = [this.#chain(this.current), this.#chain(id)]
    this.db.transaction(() => {
      for (const undone of from.filter((one) => !to.includes(one)))
        this.trees.rebase(this.#changes(undone).map(({ path, before }) => ({ path, after: before })))
      for (const done of to.filter((one) => !from.includes(one)).reverse()) this.trees.rebase(this.#changes(done))
      this.db.run('UPDATE sources SET sync_id = ? WHERE session_id = ?', id, this.sessionId)
    })
  }

  get #start(): Start {
    const [start] = this.db.documents<Start>('SELECT json FROM sources WHERE session_id = ?', this.sessionId)
    return start ?? { settings: PLAIN_SETTINGS, origin: { commits: {} } }
  }

  /** Newest first. */
  #chain(last: string | null): string[] {
    const chain: string[] = []
    for (let id = last; id !== null; ) {
      const sql = 'SELECT parent_id AS parent FROM syncs WHERE session_id = ? AND id = ?'
      const row = this.db.get<{ parent: string | null }>(sql, this.sessionId, id)
      if (!row) throw violation('a sync that it was never given')
      chain.push(id)
      id = row.parent
    }
    return chain
  }

  #changes(id: string): Change[] {
    const sql = 'SELECT changes AS json FROM syncs WHERE session_id = ? AND id = ?'
    return this.db.documents<Change[]>(sql, this.sessionId, id).flat()
  }
}
