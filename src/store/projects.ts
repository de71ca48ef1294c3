import { HutchError } from '../protocol/errors.js'
import type { ProjectReport, Quotas } from '../protocol/project-api.js'
import type { Database } from './database.js'

/** The project of whoever reaches the daemon on its Unix socket. */
export const LOCAL_PROJECT = 'local'

export type Project = Omit<ProjectReport, 'inUse'>

const SELECT = `SELECT json_object('name', name, 'quotas', json(quotas), 'total', json_object(
  'sandboxesCreated', created, 'sandboxSeconds', sandbox_ms / 1000, 'memoryMiBSeconds', memory_mib_ms / 1000)) AS json
  FROM projects`

/** The owners of sandboxes, with their quotas and what they have used. */
export class Projects {
  constructor(private readonly db: Database) {
    this.ensure(LOCAL_PROJECT)
  }

  ensure(name: string): void {
    this.db.run('INSERT OR IGNORE INTO projects (name) VALUES (?)', name)
  }

  get(name: string): Project {
    const [project] = this.db.documents<Project>(`${SELECT} WHERE name = ?`, name)
    if (project) return project
    throw new HutchError('not_found', `There is no project "${name}".`, '"hutch project list" shows them.')
  }

  list(): Project[] {
    return this.db.documents(`${SELECT} ORDER BY name`)
  }

  setQuotas(name: string, change: Partial<Quotas>): void {
    this.ensure(name)
    this.db.run(
      'UPDATE projects SET quotas = ? WHERE name = ?',
      JSON.stringify({ ...this.get(name).quotas, ...change }),
      name,
    )
  }

  countCreation(name: string): void {
    this.db.run('UPDATE projects SET created = created + 1 WHERE name = ?', name)
  }

  countRunning(name: string, ms: number, memoryMiB: number): void {
    const sql = 'UPDATE projects SET sandbox_ms = sandbox_ms + ?, memory_mib_ms = memory_mib_ms + ? WHERE name = ?'
    this.db.run(sql, ms, ms * memoryMiB, name)
  }

  remove(name: string): void {
    this.db.run('DELETE FROM projects WHERE name = ?', name)
  }
}
