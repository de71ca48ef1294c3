import { cancelled } from '../../protocol/errors.js'
import type { EventType } from '../shapes/webhooks.js'
import type { Surroundings } from '../surroundings.js'
import type { Endpoint, Endpoints } from './endpoints.js'
import { eventOf, post, type WebhookEvent } from './post.js'

const HOUR_MS = 60 * 60_000
const GIVE_UP_MS = 72 * HOUR_MS

/** For one endpoint. Past this, its oldest events go. */
const MAX_WAITING = 10_000
const MAX_AT_ONCE = 64

interface Delivery {
  seq: number
  json: string
  tries: number
}

/** The wait after a failed try: 1 s, 4 s, 16 s and so on, up to an hour. */
export const backoffMs = (tries: number): number => Math.min(1000 * 4 ** (tries - 1), HOUR_MS)

/** The events that endpoints have yet to take. Each endpoint gets one at a time, so a slow one delays only itself. */
export class Deliveries {
  /** By endpoint. */
  readonly #sending = new Map<string, Promise<void>>()
  readonly #life = new AbortController()

  constructor(
    private readonly home: Pick<Surroundings, 'db' | 'broker' | 'onError'>,
    private readonly endpoints: Endpoints,
  ) {}

  get isBusy(): boolean {
    return this.#sending.size > 0
  }

  /** Within the transaction that makes the event true. */
  add(project: string, type: EventType, data: object): void {
    const { db } = this.home
    const event = JSON.stringify(eventOf(type, data))
    for (const { id, eventTypes } of this.endpoints.all.where('project = ?', project)) {
      if (!eventTypes.includes(type)) continue
      db.run('INSERT INTO webhook_deliveries (endpoint_id, json, due_at) VALUES (?, ?, ?)', id, event, Date.now())
      const own = 'FROM webhook_deliveries WHERE endpoint_id = ?'
      db.run(`DELETE ${own} AND seq <= (SELECT seq ${own} ORDER BY seq DESC LIMIT 1 OFFSET ?)`, id, id, MAX_WAITING)
    }
  }

  /** Called often. It goes by the calendar, so what an earlier daemon left is sent too. */
  tick(): void {
    const sql = 'SELECT DISTINCT endpoint_id AS id FROM webhook_deliveries WHERE due_at <= ?'
    for (const { id } of this.home.db.all<{ id: string }>(sql, Date.now())) {
      if (this.#sending.has(id) || this.#sending.size >= MAX_AT_ONCE) continue
      const sending = this.#sendDue(id).catch(this.home.onError)
      this.#sending.set(
        id,
        sending.finally(() => this.#sending.delete(id)),
      )
    }
  }

  /** An event about nothing, sent once. Resolves with the status of the answer. */
  test(endpoint: Endpoint, type: EventType, signal: AbortSignal): Promise<number> {
    const action = type === 'agent.session.action_required' && { required_action: { type: 'function_call' } }
    const data = type.startsWith('response.')
      ? { id: 'resp_test' }
      : { id: 'sess_test', ...(action || { environment_type: 'none' }) }
    return post(endpoint, eventOf(type, data), this.home.broker, signal)
  }

  async stop(): Promise<void> {
    this.#life.abort(cancelled())
    await Promise.all(this.#sending.values())
  }

  /** Until one fails. */
  async #sendDue(endpointId: string): Promise<void> {
    const { db, broker } = this.home
    const { signal } = this.#life
    const sql = 'SELECT seq, json, tries FROM webhook_deliveries WHERE endpoint_id = ? AND due_at <= ? ORDER BY seq'
    for (let isTaken = true; isTaken; ) {
      const [endpoint, due] = [this.endpoints.all.get(endpointId), db.get<Delivery>(sql, endpointId, Date.now())]
      if (!endpoint || !due) return
      const event: WebhookEvent = JSON.parse(due.json)
      // The audit log has the cause.
      const status = await post(endpoint, event, broker, signal).catch(() => 0)
      isTaken = status >= 200 && status < 300
      if (!isTaken && signal.aborted) return
      const [tries, isTooOld] = [due.tries + 1, Date.now() - event.created_at * 1000 > GIVE_UP_MS]
      if (isTaken || isTooOld) db.run('DELETE FROM webhook_deliveries WHERE seq = ?', due.seq)
      else
        db.run(
          'UPDATE webhook_deliveries SET tries = ?, due_at = ? WHERE seq = ?',
          tries,
          Date.now() + backoffMs(tries),
          due.seq,
        )
    }
  }
}
