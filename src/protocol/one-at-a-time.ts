/** Runs each piece of work once all that came before it is over, however that has ended. */
export class OneAtATime {
  #last: Promise<unknown> = Promise.resolve()
  #pending = 0

  get isBusy(): boolean {
    return this.#pending > 0
  }

  run<T>(work: () => T | Promise<T>): Promise<T> {
    this.#pending += 1
    const result = this.#last.then(work).finally(() => {
      this.#pending -= 1
    })
    this.#last = result.catch(() => {})
    return result
  }
}
