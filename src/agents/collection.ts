import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { Database } from '../store/database.js'
import { newId } from '../store/ids.js'
import { badCursor, type Page, pageOf } from './paging.js'
import type { Paging } from './shapes/fields.js'

const STAMP_DIGITS = 12

type Value = string | number | null

export interface Naming {
  table: string
  /** Of its ids. */
  prefix: string
  noun: string
}

/** What tells an id from all others, without the prefix that says what it names. */
export const bodyOf = (id: string): string => id.slice(id.indexOf('_') + 1)

/** A table of records. Their ids sort by age, so a cursor stays good when its record has been deleted. */
export class Collection<Row extends { id: string }, Payload = never> {
  constructor(
    private readonly db: Database,
    private readonly naming: Naming,
  ) {}

  /** A payload is what is too large to be read with its record. */
  add(fields: Omit<Row, 'id'>, payload?: Payload): Row {
    const row = { id: this.#nextId(), ...fields } as Row
    this.db.run(`INSERT INTO ${this.naming.table} (json) VALUES (?)`, JSON.stringify(row))
    if (payload !== undefined) this.setPayload(row.id, payload)
    return row
  }

  update(id: string, change: Partial<Row>): Row {
    const row = { ...this.find(id), ...change }
    this.db.run(`UPDATE ${this.naming.table} SET json = ? WHERE id = ?`, JSON.stringify(row), id)
    return row
  }

  remove(id: string): void {
    this.db.run(`DELETE FROM ${this.naming.table} WHERE id = ?`, id)
  }

  get(id: string): Row | undefined {
    return this.where('id = ?', id)[0]
  }

  /** One that is not visible is as good as none. */
  find(id: string, isVisible: (row: Row) => boolean = () => true): Row {
    const row = this.get(id)
    if (row && isVisible(row)) return row
    throw new HutchError('not_found', `There is no ${this.naming.noun} "${inline(id)}".`, 'Check the id.')
  }

  where(condition: string, ...values: Value[]): Row[] {
    return this.db.documents(`SELECT json FROM ${this.naming.table} WHERE ${condition}`, ...values)
  }

  count(condition: string, ...values: Value[]): number {
    const sql = `SELECT count(*) AS count FROM ${this.naming.table} WHERE ${condition}`
    return this.db.get<{ count: number }>(sql, ...values)?.count ?? 0
  }

  /** Throws if the project has `most` already. */
  requireRoom(project: string, most: number): void {
    if (this.count('project = ?', project) < most) return
    const message = `A project has ${most.toLocaleString('en')} ${this.naming.noun}s at most.`
    throw new HutchError('quota_exceeded', message, 'Delete some.')
  }

  page({ after, limit, order }: Paging, condition: string, ...values: Value[]): Page<Row> {
    if (after && !new RegExp(`^${this.naming.prefix}_[\\da-f]{24,27}$`).test(after)) throw badCursor(after)
    const [beyond, start] = order === 'asc' ? ['>', ''] : ['<', '~']
    const sql = `${condition} AND id ${beyond} ? ORDER BY id ${order} LIMIT ?`
    return pageOf(this.where(sql, ...values, after || start, limit + 1), limit)
  }

  payloadOf(id: string): Payload | undefined {
    const sql = `SELECT payload AS json FROM ${this.naming.table} WHERE id = ? AND payload IS NOT NULL`
    return this.db.documents<Payload>(sql, id)[0]
  }

  setPayload(id: string, payload: Payload): void {
    this.db.run(`UPDATE ${this.naming.table} SET payload = ? WHERE id = ?`, JSON.stringify(payload), id)
  }

  /** Later than every other, even if the clock has been set back. */
  #nextId(): string {
    const { table, prefix } = this.naming
    const latest = this.db.get<{ id: string | null }>(`SELECT max(id) AS id FROM ${table}`)?.id ?? '0'
    const stamp = Math.max(Date.now(), Number.parseInt(bodyOf(latest).slice(0, STAMP_DIGITS), 16) + 1)
    return `${prefix}_${stamp.toString(16).padStart(STAMP_DIGITS, '0')}${newId()}`
  }
}
