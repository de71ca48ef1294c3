const NONE = 0

/** The id of the running cell, shared by both threads. The one that takes it decides how the cell ends. */
export class RunningCell {
  readonly #id: Int32Array

  constructor(readonly memory = new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)) {
    this.#id = new Int32Array(memory)
  }

  get id(): number | undefined {
    return Atomics.load(this.#id, 0) || undefined
  }

  set(id: number): void {
    Atomics.store(this.#id, 0, id)
  }

  take(id: number): boolean {
    const taken = Atomics.compareExchange(this.#id, 0, id, NONE) === id
    if (taken) Atomics.notify(this.#id, 0)
    return taken
  }

  /** Blocks until the other thread takes `id`, or the time is up. */
  wait(id: number, timeoutMs: number): void {
    Atomics.wait(this.#id, 0, id, timeoutMs)
  }
}
