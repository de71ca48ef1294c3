import { randomBytes } from 'node:crypto'
import type { Sandbox } from '../../sandboxes/sandbox.js'
import type { Database } from '../../store/database.js'
import type { Network } from './control/network.js'

/** What E2B's clients know of a sandbox, a snapshot or a template, and Hutch has no use for. It goes when that does. */
export interface Note {
  /** What its tokens are made from. */
  secret: string
  /** The keys that have been given tokens. */
  keyIds: string[]
  /** As the program named it. */
  template?: string
  /** The Idempotency-Key that it was created with, and a hash of that request. */
  origin?: { key: string; request: string } | undefined
  /** Without the values of headers. A sandbox that no E2B client created has none, and no public port. */
  network?: Network | undefined
  allowsInternet?: boolean | undefined
  autoResumes?: boolean | undefined
  /** Whether a pause at its timeout keeps only its files, and whether its latest pause did. */
  pausesToDisk?: boolean | undefined
  reboots?: boolean | undefined
  /** The sandbox that a snapshot is of. */
  sourceId?: string
  /** The build that made a template. */
  buildId?: string | undefined
}

export class Notes {
  constructor(private readonly db: Database) {}

  of({ id }: Pick<Sandbox, 'id'>): Partial<Note> {
    return this.db.documents<Note>('SELECT json FROM e2b_notes WHERE sandbox_id = ?', id)[0] ?? {}
  }

  all(): [id: string, note: Note][] {
    const rows = this.db.all<{ id: string; json: string }>('SELECT sandbox_id AS id, json FROM e2b_notes')
    return rows.map(({ id, json }) => [id, JSON.parse(json)])
  }

  update(sandbox: Sandbox, change: Partial<Note>): Note {
    const note = { secret: randomBytes(24).toString('hex'), keyIds: [], ...this.of(sandbox), ...change }
    // It may have been removed meanwhile.
    this.db.run('REPLACE INTO e2b_notes SELECT id, ? FROM sandboxes WHERE id = ?', JSON.stringify(note), sandbox.id)
    return note
  }
}
