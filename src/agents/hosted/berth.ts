import type { Occupant, Room } from '../../ghosts/room.js'
import { NO_FOLDER } from '../../protocol/workspace.js'
import type { Session } from '../../sessions/session.js'
import { BASE } from '../../templates/built-in.js'
import type { Job } from '../../templates/image-cache.js'
import { machineOf, sourceOf } from '../environment.js'
import type { Surroundings } from '../surroundings.js'
import type { Ledger } from './ledger.js'
import type { Hosted } from './records.js'

export interface Parts {
  home: Surroundings
  ledger: Ledger
  room: Room
}

/** Holds the session of a hosted one while that is in use, and makes it first. Its caller makes one change at a time. */
export class Berth {
  #awake: { session: Session; holdId: string; place: Disposable } | undefined

  constructor(
    private readonly parts: Parts,
    private readonly occupant: Occupant,
  ) {}

  get isAwake(): boolean {
    return this.#awake !== undefined
  }

  async wake(hosted: Hosted, signal: AbortSignal): Promise<Session> {
    const { ledger } = this.parts
    this.#awake ??= await this.#hold(hosted, { signal, onProgress() {} })
    const { session } = this.#awake
    try {
      if (!session.ready) {
        await session.load(sourceOf(ledger.sessions.payloadOf(hosted.id) ?? []), signal)
        // Not before, since a session that is half made is removed, and would take the hosted one with it.
        ledger.sessions.update(hosted.id, { sessionId: session.info.id })
        ledger.sessions.setPayload(hosted.id, [])
      }
      await session.sandbox.start(signal)
      return session
    } catch (error) {
      await this.release()
      throw error
    }
  }

  /** Frees the machine. With `keepsMemory` its processes go on at the next turn, where the backend can do that. */
  async release({ keepsMemory = false } = {}): Promise<void> {
    if (!this.#awake) return
    const { session, holdId, place } = this.#awake
    using _ = place
    this.#awake = undefined
    // If this fails, it still has its disk.
    if (keepsMemory) await session.pause().catch(() => {})
    await this.parts.home.sessions.release(holdId)
  }

  async #hold(hosted: Hosted, job: Job) {
    const { home, ledger, room } = this.parts
    const { backend, memoryMiB } = home.config().sandbox
    const request = { ...machineOf(hosted.environment), dir: NO_FOLDER, harness: hosted.harness }
    const create = (): Promise<Session> =>
      home.catalogue.lend(request.template ?? BASE.name, backend, hosted, (template) =>
        home.sessions.create(request, hosted, job, template),
      )
    const place = await room.enter(this.occupant, request.memoryMiB ?? memoryMiB, job)
    try {
      const session = ledger.sessionOf(hosted) ?? (await create())
      session.sandbox.howToAllow = (rule) => `"${rule}" in the allowed_domains of a new session`
      return { session, place, holdId: home.sessions.hold(session, job.onProgress) }
    } catch (error) {
      place[Symbol.dispose]()
      throw error
    }
  }
}
