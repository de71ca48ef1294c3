import { useEffect, useMemo } from 'react'
import { HutchError } from '../../protocol/errors.js'
import type { SessionEvent } from '../../protocol/events.js'
import { OneAtATime } from '../../protocol/one-at-a-time.js'
import { call } from '../api/client.js'
import { Store, useStore } from '../live/store.js'
import { type Turn, withEvents } from './blocks.js'

const TURNS_AT_ONCE = 30
const EVENTS_AT_ONCE = 3000
/** Words come faster than a screen is worth redrawing. */
const REDRAW_MS = 40

export const openLogs = new Set<Log>()

export interface LogView {
  /** Absent until the first have been read. */
  turns?: Turn[]
  hasEarlier: boolean
  error?: HutchError | undefined
}

/**
 * The latest turns of a session. An event is taken only if it is the next by its number, and any gap is read from the
 * stored log, so none is doubled or missing whatever becomes of the connection.
 */
export class Log extends Store<LogView> {
  readonly #inTurn = new OneAtATime()
  #first = Number.MAX_SAFE_INTEGER
  #last: number | undefined
  #undrawn: SessionEvent[] = []
  #isCatchUpDue = false

  constructor(
    private readonly sessionId: string,
    private readonly path: string,
  ) {
    super({ hasEarlier: false })
  }

  receive(event: SessionEvent): void {
    if (event.sessionId !== this.sessionId) return
    if (event.seq - 1 === this.#last) this.#take([event])
    else if (event.seq > (this.#last ?? 0)) this.catchUp()
  }

  catchUp(): void {
    if (this.#isCatchUpDue) return
    this.#isCatchUpDue = true
    void this.#reading(async () => {
      this.#isCatchUpDue = false
      if (this.#last === undefined) return this.#readEarlier()
      for (
        let page = await this.#page(`after=${this.#last}`);
        page.length > 0;
        page = await this.#page(`after=${this.#last}`)
      )
        this.#take(page.filter(({ seq }) => seq > (this.#last ?? 0)))
    })
  }

  readonly showEarlier = (): Promise<void> => this.#reading(() => this.#readEarlier())

  #take(events: SessionEvent[]): void {
    this.#last = events.at(-1)?.seq ?? this.#last
    if (this.#undrawn.length === 0) setTimeout(() => this.#draw(), REDRAW_MS)
    this.#undrawn.push(...events)
  }

  #draw(): void {
    const view = this.get()
    this.set({ ...view, turns: withEvents(view.turns ?? [], this.#undrawn.splice(0)) })
  }

  /** Whole turns only, since a reply that lacks its start would be misread. */
  async #readEarlier(): Promise<void> {
    let events: SessionEvent[] = []
    let start = 0
    while (start === 0) {
      const page = await this.#page(`before=${events[0]?.seq ?? this.#first}`)
      if (page.length === 0) break
      events = [...page, ...events]
      const starts = events.flatMap(({ turn }, at) => (at > 0 && turn !== events[at - 1]?.turn ? at : []))
      start = starts.at(-TURNS_AT_ONCE) ?? (events.length > EVENTS_AT_ONCE ? (starts[0] ?? 0) : 0)
    }
    this.#first = events[start]?.seq ?? 0
    this.#last ??= events.at(-1)?.seq ?? 0
    this.set({ turns: [...withEvents([], events.slice(start)), ...(this.get().turns ?? [])], hasEarlier: start > 0 })
  }

  #page(query: string): Promise<SessionEvent[]> {
    return call('GET', `${this.path}?${query}`)
  }

  async #reading(read: () => Promise<void>): Promise<void> {
    const error = await this.#inTurn.run(read).then(() => undefined, HutchError.from)
    if (error !== this.get().error) this.set({ ...this.get(), error })
  }
}

export function useLog(sessionId: string, path: string): [LogView, Log] {
  const log = useMemo(() => new Log(sessionId, path), [sessionId, path])
  useEffect(() => {
    openLogs.add(log)
    log.catchUp()
    return () => void openLogs.delete(log)
  }, [log])
  return [useStore(log), log]
}
