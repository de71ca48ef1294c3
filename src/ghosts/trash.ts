import { existsSync, mkdirSync, readdirSync, renameSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type { RemovedGhost } from '../protocol/ghosts/ghost-api.js'
import { findByPrefix } from '../store/ids.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import type { GhostRecord } from './identity.js'
import type { Surroundings } from './surroundings.js'

/** Removed ghosts. The database says where each one is, and its folder follows: now, or when the next daemon starts. */
export class Trash {
  readonly #folder: string

  constructor(private readonly home: Surroundings) {
    this.#folder = join(home.folder, 'trash')
  }

  /** Newest first. */
  list(project: string): RemovedGhost[] {
    const sql = `SELECT id, name, removed_at AS removedAt FROM ghosts
      WHERE removed_at IS NOT NULL AND ? IN (project, ?) ORDER BY removed_at DESC`
    const rows = this.home.db.all<RemovedGhost>(sql, project, LOCAL_PROJECT)
    return rows.map((row) => ({ ...row, folder: this.#placeOf(row) }))
  }

  /** The newest of a name, or by a start of its id. */
  find(reference: string, project: string): GhostRecord {
    const all = this.list(project)
    const matching = (prefix: string): RemovedGhost[] => all.filter(({ id }) => id.startsWith(prefix))
    const { id } =
      all.find(({ name }) => name === reference.trim().toLowerCase()) ??
      findByPrefix(reference, matching, 'removed ghost', '"hutch ghost list --trash" shows them.')
    return this.home.db.documents<GhostRecord>('SELECT json FROM ghosts WHERE id = ?', id)[0] as GhostRecord
  }

  put(record: GhostRecord): void {
    const { db } = this.home
    db.durably(() => db.run('UPDATE ghosts SET removed_at = ? WHERE id = ?', new Date().toISOString(), record.id))
    move(this.#homeOf(record), this.#placeOf(record))
  }

  /** `record` has the name that it is to have. */
  takeOut(record: GhostRecord): void {
    const { db } = this.home
    const sql = 'UPDATE ghosts SET removed_at = NULL, name = ?, json = ? WHERE id = ?'
    db.durably(() => db.run(sql, record.name, JSON.stringify(record), record.id))
    this.mend([record])
  }

  /** Finishes the moves that a daemon died in. `living` are the ghosts that are not in the trash. */
  mend(living: GhostRecord[]): void {
    const folders = existsSync(this.#folder) ? readdirSync(this.#folder) : []
    for (const record of living) {
      const left = folders.find((name) => name.endsWith(`-${record.id}`))
      if (left) move(join(this.#folder, left), this.#homeOf(record))
    }
    const sql = 'SELECT id, name FROM ghosts WHERE name NOT IN (SELECT name FROM ghosts WHERE removed_at IS NULL)'
    for (const removed of this.home.db.all<GhostRecord>(sql)) move(this.#homeOf(removed), this.#placeOf(removed))
  }

  /** For good, with its conversations. A folder that has not come here is left where it is. */
  async purge(record: GhostRecord): Promise<void> {
    const { db, sessions } = this.home
    const { id, tenant } = record
    for (const session of db.all<{ id: string }>('SELECT id FROM sessions WHERE ghost_id = ?', id))
      await sessions.remove(sessions.find(session.id, tenant.project))
    await rm(this.#placeOf(record), { recursive: true, force: true })
    db.transaction(() => {
      db.run('DELETE FROM inboxes WHERE project = ? AND recipient = ?', tenant.project, id)
      db.run('DELETE FROM mail WHERE NOT EXISTS (SELECT 1 FROM inboxes WHERE mail_id = mail.id)')
      db.run('DELETE FROM budgets WHERE instr(family_id, ?) = 1', `${id} `)
      db.run('DELETE FROM ghosts WHERE id = ?', id)
    })
  }

  #homeOf({ name }: { name: string }): string {
    return join(this.home.folder, 'ghosts', name)
  }

  #placeOf({ id, name }: { id: string; name: string }): string {
    return join(this.#folder, `${name}-${id}`)
  }
}

function move(from: string, to: string): void {
  if (!existsSync(from) || existsSync(to)) return
  mkdirSync(dirname(to), { recursive: true, mode: 0o700 })
  renameSync(from, to)
}
