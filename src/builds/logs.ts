import { HutchError } from '../protocol/errors.js'
import type { OnProgress } from '../protocol/events.js'
import { inline } from '../protocol/plain-text.js'
import type { BuildInfo, BuildLog, BuildResult } from '../protocol/template-api.js'
import type { Database } from '../store/database.js'
import { newId } from '../store/ids.js'

const MAX_BUILDS = 100
const MAX_LINES = 2000
const MAX_LINE_CHARACTERS = 500

/** What the latest builds of each project have printed. One that a daemon dies in leaves nothing, here too. */
export class BuildLogs {
  readonly #running = new Map<BuildLog, string>()

  constructor(private readonly db: Database) {}

  /** Runs a build, and keeps its log unless it only found that an earlier one still stands. */
  async keep(project: string, name: string, build: (note: OnProgress) => Promise<BuildResult>): Promise<BuildResult> {
    const log: BuildLog = {
      ...{ id: newId(), template: name, state: 'running', startedAt: new Date().toISOString() },
      ...{ endedAt: null, error: null, lines: [], dropped: 0 },
    }
    const note: OnProgress = ({ level, text }) => {
      if (level === 'detail') return
      if (log.lines.push({ level, text: text.slice(0, MAX_LINE_CHARACTERS).toWellFormed() }) <= MAX_LINES) return
      log.lines.shift()
      log.dropped += 1
    }
    this.#running.set(log, project)
    try {
      const result = await build(note)
      if ((result.createdAt ?? '') >= log.startedAt)
        this.#store(project, { ...log, template: result.name, state: 'completed' })
      return result
    } catch (error) {
      this.#store(project, { ...log, state: 'failed', error: HutchError.from(error).toJSON() })
      throw error
    } finally {
      this.#running.delete(log)
    }
  }

  /** Newest first. */
  list(project: string): BuildInfo[] {
    const sql = `SELECT json_remove(json, '$.lines', '$.dropped') AS json FROM build_logs WHERE project = ? ORDER BY seq DESC`
    const running = this.#runningIn(project).map(({ lines, dropped, ...info }) => info)
    return [...running.reverse(), ...this.db.documents<BuildInfo>(sql, project)]
  }

  get(id: string, project: string): BuildLog {
    const sql = 'SELECT json FROM build_logs WHERE id = ? AND project = ?'
    const log =
      this.#runningIn(project).find((one) => one.id === id) ?? this.db.documents<BuildLog>(sql, id, project)[0]
    if (log) return log
    throw new HutchError('not_found', `There is no build "${inline(id)}".`, `The latest ${MAX_BUILDS} are kept.`)
  }

  #runningIn(project: string): BuildLog[] {
    return [...this.#running].flatMap(([log, owner]) => (owner === project ? log : []))
  }

  #store(project: string, log: BuildLog): void {
    const json = JSON.stringify({ ...log, endedAt: new Date().toISOString() })
    // The project may have been removed meanwhile.
    const insert = 'INSERT INTO build_logs (id, project, json) SELECT ?, name, ? FROM projects WHERE name = ?'
    this.db.run(insert, log.id, json, project)
    const kept = 'SELECT seq FROM build_logs WHERE project = ? ORDER BY seq DESC LIMIT ?'
    this.db.run(`DELETE FROM build_logs WHERE project = ? AND seq NOT IN (${kept})`, project, project, MAX_BUILDS)
  }
}
