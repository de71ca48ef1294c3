import { randomUUID } from 'node:crypto'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import type { Toolkit } from '../../sdk/toolkit/toolkit.js'
import { Connection, MAX_MESSAGE_BYTES } from '../connection.js'

/** A connection that is made of HTTP requests. It ends at a DELETE, or when none has been open for `idleMs`. */
export class HttpSession {
  readonly id = randomUUID()
  readonly connection: Connection
  readonly #transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: () => this.id,
    maxRequestBodySize: MAX_MESSAGE_BYTES,
    // So that the answer to a DELETE means that all is gone.
    onsessionclosed: () => this.connection.close(),
  })
  readonly #opened: Promise<void>
  readonly #idle: NodeJS.Timeout
  #openRequests = 0

  constructor(
    readonly key: string,
    toolkit: Toolkit,
    idleMs: number,
  ) {
    // The response to a cancelled call would otherwise stay open.
    this.connection = new Connection(toolkit, (id) => this.#transport.closeSSEStream(id))
    this.#opened = this.connection.open(this.#transport)
    this.#idle = setTimeout(() => this.#openRequests === 0 && this.connection.close(), idleMs)
    void this.connection.closed.then(() => clearTimeout(this.#idle))
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!response.closed) {
      this.#openRequests += 1
      response.once('close', () => {
        this.#openRequests -= 1
        this.#idle.refresh()
      })
      await this.#opened
      await this.#transport.handleRequest(request, response)
    }
    // Its first request was not a valid `initialize`.
    if (!this.#transport.sessionId) await this.connection.close()
  }
}
