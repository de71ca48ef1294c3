import { HutchError } from '../protocol/errors.js'
import type { GhostInfo, GhostSession } from '../protocol/ghosts/ghost-api.js'
import type { Session } from '../sessions/session.js'
import type { Sessions } from '../sessions/sessions.js'
import type { Database } from '../store/database.js'
import { findByPrefix } from '../store/ids.js'
import type { Identity } from './identity.js'

/** What a ghost keeps of one of its sessions. */
export interface SessionNotes {
  name?: string
  /** The commit that its copy of the vault was last brought up to, if the copy has not moved on since. */
  given?: string | null
  /** Its sandbox has run since all of its changes were last taken, which after a crash the next daemon must do. */
  isUnsaved?: boolean
  /** The ghost has had its chance to save what was said up to this event. */
  savedSeq?: number
  /** The settings that its sandbox was made with, and those that its grant was last made from. */
  machine?: string
  network?: string
  secrets?: string
}

const SELECT = `SELECT id, notes ->> 'name' AS name, harness, created_at AS createdAt,
    (SELECT count(*) FROM ghost_messages WHERE session_id = sessions.id) AS messages,
    ifnull((SELECT substr(json ->> 'text', 1, 100) FROM ghost_messages WHERE session_id = sessions.id ORDER BY seq), '') AS preview
  FROM sessions WHERE ghost_id = ? ORDER BY rowid DESC`

/** The list of one ghost's sessions. */
export class Conversations {
  constructor(
    private readonly db: Database,
    private readonly sessions: Sessions,
    private readonly ghost: Identity,
  ) {}

  get current(): Session | undefined {
    const { sessionId } = this.ghost.record
    return sessionId ? this.open(sessionId) : undefined
  }

  /** What the current session runs on, without loading it. */
  get machine(): (Pick<GhostInfo, 'harness' | 'backend' | 'template'> & { sandboxId: string }) | undefined {
    const sql = `SELECT harness, sandbox_id AS sandboxId, json ->> 'backend' AS backend, json ->> 'template' AS template
      FROM sessions JOIN sandboxes ON sandboxes.id = sandbox_id WHERE sessions.id = ?`
    return this.db.get(sql, this.ghost.record.sessionId)
  }

  open(id: string): Session {
    return this.sessions.find(id, this.ghost.project)
  }

  /** Newest first. */
  list(): GhostSession[] {
    const rows = this.db.all<GhostSession>(SELECT, this.ghost.id)
    return rows.map((row) => ({ ...row, current: row.id === this.ghost.record.sessionId }))
  }

  /** By its name, or a start of its id. */
  find(reference: string): GhostSession {
    const all = this.list()
    const matching = (prefix: string): GhostSession[] => all.filter(({ id }) => id.startsWith(prefix))
    const hint = `"hutch ghost session list ${this.ghost.name}" shows them.`
    return this.#named(reference) ?? findByPrefix(reference, matching, 'session', hint)
  }

  requireFree(name: string | undefined, id?: string): void {
    const other = name && this.#named(name)
    if (other && other.id !== id)
      throw new HutchError('conflict', `There is a session "${name}" already.`, 'Choose another name.')
  }

  rename(reference: string, name: string): GhostSession {
    const { id } = this.find(reference)
    this.requireFree(name, id)
    this.note(id, { name })
    this.announce()
    return this.find(id)
  }

  makeCurrent(id: string): void {
    this.ghost.update({ sessionId: id })
    this.announce()
  }

  async remove(reference: string): Promise<void> {
    const { id, current } = this.find(reference)
    if (current) throw new HutchError('conflict', 'That is the current session.', 'Start or switch to another first.')
    await this.sessions.remove(this.open(id))
    this.announce()
  }

  notes(id: string): SessionNotes {
    return this.db.documents<SessionNotes>('SELECT notes AS json FROM sessions WHERE id = ?', id)[0] ?? {}
  }

  note(id: string, change: SessionNotes): void {
    this.db.run('UPDATE sessions SET notes = json_patch(notes, ?) WHERE id = ?', JSON.stringify(change), id)
  }

  announce(): void {
    this.ghost.publish({ type: 'sessions', ghost: this.ghost.name })
  }

  #named(name: string): GhostSession | undefined {
    return this.list().find((one) => one.name?.toLowerCase() === name.trim().toLowerCase())
  }
}
