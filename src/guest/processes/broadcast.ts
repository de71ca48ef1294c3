import type { CommandOutput, OutputName } from '../../protocol/command-schemas.js'
import { deferred } from '../../protocol/deadline.js'

export type Listener = (head: CommandOutput, bytes?: Buffer) => Promise<void>

const MAX_BACKLOG_BYTES = 512 * 1024

/** Charged for each piece, so that the backlog also bounds their number. */
const PIECE_COST = 64

/** A command's output on its way to whoever is attached. The slowest of them sets its pace; with none it runs free. */
export class Broadcast {
  readonly #listeners = new Set<Listener>()
  readonly #backlog: { type: OutputName; bytes: Buffer }[] = []
  readonly #waiting = new Set<() => void>()
  #hasExited = false
  #backlogBytes = 0
  #missed = false

  async send(type: OutputName, bytes: Buffer): Promise<void> {
    this.#backlog.push({ type, bytes })
    this.#backlogBytes += bytes.length + PIECE_COST
    while (this.#backlogBytes > MAX_BACKLOG_BYTES) {
      this.#backlogBytes -= (this.#backlog.shift()?.bytes.length ?? 0) + PIECE_COST
      this.#missed = true
    }
    const taken = Promise.allSettled([...this.#listeners].map((listener) => listener({ type }, bytes)))
    if (this.#hasExited) return
    const { promise, resolve } = deferred()
    this.#waiting.add(resolve)
    void taken.then(() => resolve())
    await promise
    this.#waiting.delete(resolve)
  }

  /** The command has exited. What it left in its pipes is queued for each listener, so that none holds up the others. */
  stopPacing(): void {
    this.#hasExited = true
    for (const resolve of this.#waiting) resolve()
  }

  /** Gives `listener` the backlog and then all that follows. It must keep the order of the calls that it gets. */
  attach(pid: number, listener: Listener, { replays = true } = {}): Disposable {
    const caughtUp = [
      listener({ type: 'attached', pid, missed: this.#missed }),
      ...(replays ? this.#backlog : []).map(({ type, bytes }) => listener({ type }, bytes)),
    ]
    void Promise.allSettled(caughtUp)
    this.#listeners.add(listener)
    return { [Symbol.dispose]: () => void this.#listeners.delete(listener) }
  }
}
