import { Room } from '../../ghosts/room.js'
import { cancelled } from '../../protocol/errors.js'
import { interruptedError } from '../../sessions/turn.js'
import type { Surroundings } from '../surroundings.js'
import type { Ledger } from './ledger.js'
import type { Hosted } from './records.js'
import { Runner, type RunnerParts } from './runner.js'
import type { Shift } from './shift.js'

/** The hosted sessions that are at work or awake. Any other is only stored. */
export class Runners {
  readonly #all = new Map<string, Runner>()
  readonly #removals = new Map<string, Promise<void>>()
  readonly #parts: RunnerParts
  #isStopped = false

  constructor(
    private readonly home: Surroundings,
    private readonly ledger: Ledger,
  ) {
    this.#parts = {
      ...{ home, ledger, room: new Room(home.capacity, () => home.config().agents.maxAwake) },
      runnerOf: (hosted) => this.#of(hosted),
      makeWayIn: (project) => this.#makeWayIn(project),
    }
  }

  get isBusy(): boolean {
    return this.#removals.size > 0 || [...this.#all.values()].some((runner) => runner.isBusy)
  }

  shiftOf(hostedId: string): Shift | undefined {
    return this.#all.get(hostedId)?.shift
  }

  /** To be called whenever one of its turns has been added or cancelled. */
  work(hostedId: string): void {
    const hosted = this.ledger.sessions.get(hostedId)
    if (hosted && !this.#isStopped) this.#of(hosted).work()
  }

  /** Takes up the turns that an earlier daemon left. */
  recover(): void {
    for (const id of new Set(this.ledger.turns.where('ended_at IS NULL').map(({ hostedId }) => hostedId))) this.work(id)
  }

  /** Called often. */
  tick(): void {
    for (const [id, runner] of this.#all) {
      if (runner.isAtRest) this.#all.delete(id)
      else if (runner.idleMs >= this.home.config().agents.pauseAfterMs) void runner.giveWay()
    }
  }

  /** Ends its turn, and deletes it with its session. Safe to repeat. */
  remove(hosted: Hosted): Promise<void> {
    const { id } = hosted
    const removal =
      this.#removals.get(id) ??
      this.#remove(hosted).finally(() => {
        this.#removals.delete(id)
        this.#all.delete(id)
        this.ledger.ring(id)
        // It is still there if someone else holds its session.
        this.work(id)
      })
    this.#removals.set(id, removal)
    return removal
  }

  async stopAll(): Promise<void> {
    this.#isStopped = true
    const ends = [...this.#all.values()].map((runner) => runner.end(interruptedError()))
    await Promise.allSettled([...ends, ...this.#removals.values()])
  }

  /** Ends all that a project has under way. What is stored goes with the project. */
  async endAllOf(project: string): Promise<void> {
    const own = [...this.#all].filter(([, runner]) => runner.project === project)
    await Promise.allSettled(own.map(([, runner]) => runner.end(cancelled())))
    for (const [id] of own) this.#all.delete(id)
  }

  #of(hosted: Hosted): Runner {
    const runner = this.#all.get(hosted.id) ?? new Runner(this.#parts, hosted)
    this.#all.set(hosted.id, runner)
    return runner
  }

  async #remove(hosted: Hosted): Promise<void> {
    const { home, ledger } = this
    await this.#of(hosted).end(cancelled())
    const session = ledger.sessionOf(ledger.sessions.get(hosted.id) ?? { ...hosted, sessionId: null })
    if (session) await home.sessions.remove(session)
    ledger.sessions.remove(hosted.id)
  }

  async #makeWayIn(project: string): Promise<void> {
    const { sandboxes, memoryMiB } = this.home.projects.get(project).quotas
    if (sandboxes === null && memoryMiB === null) return
    const idle = [...this.#all.values()].filter((runner) => runner.project === project && !runner.hasTurn)
    await Promise.all(idle.map((runner) => runner.rest()))
  }
}
