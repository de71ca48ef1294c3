import type { AuditEntry, AuditFilter } from '../protocol/audit-api.js'
import { Bell, until } from '../protocol/deadline.js'
import type { Config } from './config.js'
import type { Database } from './database.js'
import { LOCAL_PROJECT } from './projects.js'
import { emit } from './signals.js'

const PAGE = 500
const MAX_TARGET = 2000
const DAY_MS = 24 * 60 * 60_000

export type Decision = Pick<AuditEntry, 'kind' | 'target' | 'verdict' | 'rule'> & Partial<Pick<AuditEntry, 'detail'>>

/** Writes to the audit log on behalf of one sandbox. */
export type Auditor = (decision: Decision) => Receipt

/** For an entry that is written before its outcome is known. */
export interface Receipt {
  complete(detail: AuditEntry['detail']): void
}

/** On whose behalf something was decided. */
export interface Actor {
  project: string
  sandboxId: string | null
}

const COLUMNS = `seq, time, project, sandbox_id AS sandboxId, session_id AS sessionId, kind, target, verdict, rule, detail`

/** What was let out of a guest or refused to it, and why. No value of a secret or of a header is ever given to it. */
export class AuditLog {
  readonly #appended = new Bell()
  #trimmedAt = 0

  constructor(private readonly db: Database) {}

  record({ project, sandboxId }: Actor, { kind, target, verdict, rule, detail = {} }: Decision): Receipt {
    const shown = target.length > MAX_TARGET ? `${target.slice(0, MAX_TARGET).toWellFormed()}…` : target
    this.db.run(
      `INSERT INTO audit (time, project, sandbox_id, session_id, kind, target, verdict, rule, detail)
        VALUES (?, ?, ?, (SELECT id FROM sessions WHERE sandbox_id = ?), ?, ?, ?, ?, ?)`,
      ...[new Date().toISOString(), project, sandboxId, sandboxId, kind, shown, verdict, rule, JSON.stringify(detail)],
    )
    emit('verdict', { project, sandboxId, kind, verdict, rule, target: shown })
    const seq = this.#lastSeq
    this.#appended.ring()
    return {
      complete: (outcome) => this.db.run('UPDATE audit SET detail = ? WHERE seq = ?', JSON.stringify(outcome), seq),
    }
  }

  /** Oldest first. The host's owner sees every project's. */
  async *read(filter: AuditFilter, project: string, signal: AbortSignal): AsyncGenerator<AuditEntry> {
    const conditions = {
      'project = ?': project === LOCAL_PROJECT ? undefined : project,
      'kind = ?': filter.kind,
      'verdict = ?': filter.verdict,
      'instr(session_id, ?) = 1': filter.session?.trim().toLowerCase(),
      'instr(sandbox_id, ?) = 1': filter.sandbox?.trim().toLowerCase(),
      'session_id IN (SELECT sessions.id FROM sessions JOIN ghosts ON ghosts.id = ghost_id WHERE ghosts.name = ?)':
        filter.ghost?.trim().toLowerCase(),
      'instr(lower(target), ?)': filter.target?.toLowerCase(),
      'time >= ?': filter.since && new Date(filter.since).toISOString(),
    }
    const given = Object.entries(conditions).flatMap(([sql, value]) => (value === undefined ? [] : [{ sql, value }]))
    const from = `FROM audit WHERE ${[...given.map(({ sql }) => sql), 'seq > ?'].join(' AND ')} ORDER BY seq`
    const values = given.map(({ value }) => value)

    let cursor = filter.after ?? 0
    if (filter.last !== undefined) {
      const sql = `SELECT seq ${from} DESC LIMIT 1 OFFSET ?`
      cursor = this.db.get<{ seq: number }>(sql, ...values, cursor, filter.last)?.seq ?? cursor
    }
    for (;;) {
      type Row = Omit<AuditEntry, 'detail'> & { detail: string }
      const rows = this.db.all<Row>(`SELECT ${COLUMNS} ${from} LIMIT ${PAGE}`, ...values, cursor)
      cursor = rows.at(-1)?.seq ?? Math.max(cursor, this.#lastSeq)
      for (const row of rows) yield { ...row, detail: JSON.parse(row.detail) }
      if (rows.length > 0) continue
      if (!filter.follow) return
      await until(this.#appended.wait(), signal)
    }
  }

  /** The count holds for each kind in each project, so that a flood of connections pushes out nothing else. */
  trim({ maxAgeDays, maxEntries }: Config['audit']): void {
    const oldest = new Date(Math.max(0, Date.now() - maxAgeDays * DAY_MS)).toISOString()
    const firstKept = 'SELECT seq FROM audit WHERE time >= ? ORDER BY seq LIMIT 1'
    this.db.run(`DELETE FROM audit WHERE seq < coalesce((${firstKept}), ?)`, oldest, this.#lastSeq + 1)
    const grown = 'SELECT DISTINCT project, kind FROM audit WHERE seq > ?'
    for (const { project, kind } of this.db.all<{ project: string; kind: string }>(grown, this.#trimmedAt)) {
      const own = 'FROM audit WHERE project = ? AND kind = ?'
      const lastDropped = `SELECT seq ${own} ORDER BY seq DESC LIMIT 1 OFFSET ?`
      this.db.run(`DELETE ${own} AND seq <= (${lastDropped})`, project, kind, project, kind, maxEntries)
    }
    this.#trimmedAt = this.#lastSeq
  }

  get #lastSeq(): number {
    return this.db.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM audit')?.seq ?? 0
  }
}
