/** Work in one lane is done in order, and waits for no other lane. */
export class Lanes {
  readonly #tails = new Map<string, Promise<unknown>>()

  run(lane: string, work: () => Promise<void>): Promise<void> {
    const done = (this.#tails.get(lane) ?? Promise.resolve()).then(work)
    const tail: Promise<unknown> = done
      .catch(() => {})
      .then(() => this.#tails.get(lane) === tail && this.#tails.delete(lane))
    this.#tails.set(lane, tail)
    return done
  }
}
