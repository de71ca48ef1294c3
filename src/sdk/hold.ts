import type { Hold, HoldMessage, SessionInfo } from '../protocol/api.js'
import { deferred, onAbort } from '../protocol/deadline.js'
import type { OnProgress } from '../protocol/events.js'
import type { Client } from './client.js'

export interface HoldRequest {
  path: string
  json?: unknown
  onProgress: OnProgress
  /** Covers taking the hold, not keeping it. */
  signal?: AbortSignal | undefined
}

/** An open connection that keeps a session running. If this process dies, the connection closes and the session stops. */
export class SessionHold {
  private constructor(
    private readonly client: Client,
    private readonly id: string,
    private readonly connection: AbortController,
    readonly session: SessionInfo,
  ) {}

  static async take(client: Client, { path, json, onProgress, signal }: HoldRequest): Promise<SessionHold> {
    const connection = new AbortController()
    const held = deferred<Hold>()
    using _ = onAbort(signal, () => connection.abort())
    const messages = await client.stream<HoldMessage>('POST', path, { json, signal: connection.signal })
    const listen = async (): Promise<void> => {
      for await (const { head } of messages) 'holdId' in head ? held.resolve(head) : onProgress(head)
    }
    listen()
      .catch(held.reject)
      .finally(() => connection.abort())
    const { holdId, session } = await held.promise
    // A program that forgets to close its session still exits.
    messages.holdProcess(false)
    return new SessionHold(client, holdId, connection, session)
  }

  /** Whether it is over: released, or lost with the daemon. */
  get lost(): boolean {
    return this.connection.signal.aborted
  }

  /** Resolves when the daemon has let go, and has stopped the sandbox if nobody else holds it. */
  async release(): Promise<void> {
    // A daemon that cannot be reached holds nothing.
    await this.client
      .withoutStarting()
      .json('DELETE', `/holds/${this.id}`)
      .catch(() => {})
    this.connection.abort()
  }
}
