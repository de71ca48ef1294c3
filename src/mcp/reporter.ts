const TICK_MS = 250

/** A client that hears nothing for long gives the call up. */
const SILENT_TICKS = 20

const MAX_CHARACTERS = 200

/** Turns all that a call reports into its latest line: four times a second at most, and every 5 s at least. */
export class Reporter implements Disposable {
  readonly #timer = setInterval(() => this.#tick(), TICK_MS)
  #latest = 'Working'
  #hasNews = false
  #isSending = false
  #ticks = 0
  #sentAt = 0

  /** `seconds` grows with each message, as the protocol demands of its progress. */
  constructor(private readonly send: (seconds: number, message: string) => Promise<void>) {}

  readonly hear = (text: string): void => {
    const lines = text.trimEnd()
    if (!lines) return
    this.#latest = lines.slice(lines.lastIndexOf('\n') + 1).slice(0, MAX_CHARACTERS)
    this.#hasNews = true
  };

  [Symbol.dispose](): void {
    clearInterval(this.#timer)
  }

  async #tick(): Promise<void> {
    this.#ticks += 1
    if (this.#isSending || !(this.#hasNews || this.#ticks - this.#sentAt >= SILENT_TICKS)) return
    this.#sentAt = this.#ticks
    this.#hasNews = false
    this.#isSending = true
    // The call's result, or the end of its connection, says all that a failure here could.
    await this.send((this.#ticks * TICK_MS) / 1000, this.#latest.toWellFormed()).catch(() => {})
    this.#isSending = false
  }
}
