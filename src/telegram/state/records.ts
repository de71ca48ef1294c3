import type { Database } from 'better-sqlite3'

/** JSON values of one kind, by id. Nothing is cached, since another process may change them. */
export class Records<Value> {
  constructor(
    private readonly database: Database,
    private readonly kind: string,
  ) {}

  get(id: string | number): Value | undefined {
    const query = this.database.prepare<string[], string>('SELECT value FROM records WHERE kind = ? AND id = ?')
    const value = query.pluck().get(this.kind, `${id}`)
    return value === undefined ? undefined : JSON.parse(value)
  }

  /** Oldest first. */
  all(): Value[] {
    const query = this.database.prepare<string[], string>('SELECT value FROM records WHERE kind = ? ORDER BY rowid')
    return query
      .pluck()
      .all(this.kind)
      .map((value) => JSON.parse(value))
  }

  set(id: string | number, value: Value): void {
    this.database
      .prepare('INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value')
      .run(this.kind, `${id}`, JSON.stringify(value))
  }

  delete(id: string | number): void {
    this.database.prepare('DELETE FROM records WHERE kind = ? AND id = ?').run(this.kind, `${id}`)
  }

  clear(): void {
    this.database.prepare('DELETE FROM records WHERE kind = ?').run(this.kind)
  }
}

/** A kind that has one value at most. */
export class Single<Value> {
  readonly #records: Records<Value>

  constructor(database: Database, kind: string) {
    this.#records = new Records(database, kind)
  }

  get(): Value | undefined {
    return this.#records.get('')
  }

  set(value: Value): void {
    this.#records.set('', value)
  }

  clear(): void {
    this.#records.clear()
  }
}
