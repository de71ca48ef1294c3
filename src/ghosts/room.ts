import { setTimeout as sleep } from 'node:timers/promises'
import { until } from '../protocol/deadline.js'
import type { Capacity } from '../sandboxes/capacity.js'
import type { Job } from '../templates/image-cache.js'

const LOOK_MS = 100

export interface Occupant {
  /** Pauses it, unless it is at work. Resolves with whether it has. */
  giveWay(): Promise<boolean>
}

/** Keeps the agents that are awake few enough for the host, so that a hundred schedules at nine do not sink it. */
export class Room {
  /** Longest awake first. */
  readonly #awake = new Set<Occupant>()

  constructor(
    private readonly capacity: Capacity,
    private readonly maxAwake: () => number,
  ) {}

  /** Waits until there is room. An idle one gives way. */
  async enter(occupant: Occupant, memoryMiB: number, { signal, onProgress }: Job): Promise<Disposable> {
    for (let looks = 0; !this.#hasRoom(memoryMiB); ) {
      if (await this.#clearOne()) continue
      if (looks++ === 0) onProgress({ level: 'step', text: 'Waiting for another ghost to finish its turn' })
      await until(sleep(LOOK_MS), signal)
    }
    this.#awake.add(occupant)
    return { [Symbol.dispose]: () => void this.#awake.delete(occupant) }
  }

  #hasRoom(memoryMiB: number): boolean {
    const { size } = this.#awake
    return size === 0 || (size < this.maxAwake() && this.capacity.hasRoom(1, memoryMiB))
  }

  async #clearOne(): Promise<boolean> {
    for (const occupant of [...this.#awake]) if (await occupant.giveWay()) return true
    return false
  }
}
