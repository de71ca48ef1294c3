import { OneAtATime } from '../../protocol/one-at-a-time.js'
import type { Client } from '../client.js'
import type { Messages } from '../messages.js'

/** How long a sandbox lives after its last use. It also ends one whose tether was lost with its daemon. */
const IDLE_MS = 24 * 60 * 60 * 1000

/** An open connection that a sandbox does not outlive. If this process dies, it closes and the daemon kills the sandbox. */
export class Tether {
  readonly #renewals = new OneAtATime()
  #connection: Messages<null> | undefined

  constructor(
    private readonly client: Client,
    private readonly id: string,
  ) {}

  /** Begins the sandbox's lifetime again, and connects if there is no connection, as after a restart of the daemon. */
  renew(): Promise<void> {
    const [path, json] = [`/sandboxes/${this.id}`, { timeoutMs: IDLE_MS }]
    return this.#renewals.run(async () => {
      if (this.#connection) return void (await this.client.json('PUT', `${path}/timeout`, { json }))
      this.#connection = await this.client.stream<null>('POST', `${path}/tether`, { json })
      // A program that forgets to close its toolkit still exits.
      this.#connection.holdProcess(false)
      void this.#connection
        .consume(() => {})
        .catch(() => {})
        .then(() => {
          this.#connection = undefined
        })
    })
  }

  /** Whether the sandbox is known to be there. */
  get isTaut(): boolean {
    return this.#connection !== undefined
  }

  cut(): void {
    this.#connection?.close()
  }
}
