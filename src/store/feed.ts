import { Bell, until } from '../protocol/deadline.js'
import type { SessionEvent } from '../protocol/events.js'
import type { News } from '../protocol/ghosts/feed-api.js'
import type { Database } from './database.js'
import { LOCAL_PROJECT } from './projects.js'

const PAGE = 200

/** Whose news it is. */
export interface Audience {
  project: string
  ghostIds: string[]
}

/** With `ghostId`, only that ghost's news is seen. */
export interface Viewer {
  project: string
  ghostId?: string | undefined
}

/** The daemon's owner sees the ghosts of every project, though not their mail or their other sessions. */
const PAGE_FOR_VIEWER = `SELECT feed.seq, feed.json, events.json AS event FROM feed
  LEFT JOIN events ON events.session_id = feed.session_id AND events.seq = feed.event_seq
  WHERE feed.seq > ? AND feed.seq <= ?
    AND (project = ? OR (? AND ghost_ids != '[]' AND feed.json ->> 'type' != 'mail'))
    AND (? IS NULL OR instr(ghost_ids, json_quote(?)))
  ORDER BY feed.seq`

/** All that happens in a home, in one order. Each reader has its own place in the stored list, and so delays nobody. */
export class Feed {
  readonly #published = new Bell()

  constructor(private readonly db: Database) {}

  publish({ project, ghostIds }: Audience, news: News): void {
    const sql = 'INSERT INTO feed (project, ghost_ids, json) VALUES (?, ?, ?)'
    this.db.run(sql, project, JSON.stringify(ghostIds), JSON.stringify(news))
    this.#published.ring()
  }

  /** The event itself is stored once, in its session's log. */
  pointTo({ sessionId, seq }: SessionEvent, project: string, ghostId: string | null): void {
    const sql = `INSERT INTO feed (project, ghost_ids, json, session_id, event_seq)
      VALUES (?, ?, json_object('type', 'event', 'ghost', (SELECT name FROM ghosts WHERE id = ?)), ?, ?)`
    this.db.run(sql, project, JSON.stringify(ghostId ? [ghostId] : []), ghostId, sessionId, seq)
    this.#published.ring()
  }

  /** All after the place `lastId`, as it comes. Whenever that is not all there any more, `state` stands in for it. */
  async *follow(
    { project, ghostId }: Viewer,
    lastId: string | undefined,
    state: () => News,
    signal: AbortSignal,
  ): AsyncGenerator<{ id: string; news: News }> {
    const seesAll = Number(project === LOCAL_PROJECT)
    for (let cursor = /^\d{1,15}$/.test(lastId ?? '') ? Number(lastId) : -1; ; ) {
      const { first, last } = this.#span
      if (cursor < first - 1 || cursor > last) {
        cursor = last
        yield { id: `${cursor}`, news: state() }
      } else if (cursor === last) await until(this.#published.wait(), signal)
      else {
        const end = Math.min(last, cursor + PAGE)
        const values = [cursor, end, project, seesAll, ghostId ?? null, ghostId ?? null]
        const rows = this.db.all<{ seq: number; json: string; event: string | null }>(PAGE_FOR_VIEWER, ...values)
        cursor = end
        for (const { seq, json, event } of rows) {
          const news = JSON.parse(json)
          // The events of a session go with it.
          if (news.type !== 'event') yield { id: `${seq}`, news }
          else if (event) yield { id: `${seq}`, news: { ...news, event: JSON.parse(event) } }
        }
      }
    }
  }

  /** Keeps the latest `count`, of which there is always one. */
  trim(count: number): void {
    this.db.run('DELETE FROM feed WHERE seq <= ?', this.#span.last - count)
  }

  get #span(): { first: number; last: number } {
    const sql = 'SELECT ifnull((SELECT min(seq) FROM feed), 1) AS first, ifnull((SELECT max(seq) FROM feed), 0) AS last'
    return this.db.get(sql) as { first: number; last: number }
  }
}
