import { randomUUID } from 'node:crypto'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import type { Toolkit } from '../../sdk/toolkit/toolkit.js'
import { Connection, MAX_MESSAGE_BYTES } from '../connection.js'

/** How long a session lasts with no request open. */
export interface Patience {
  idleMs: number
  /** If the last that its client did was to close its stream. Many send no DELETE, and leave in that way. */
  hungUpMs: number
}

/** A connection that is made of HTTP requests. It ends at a DELETE, or when none has been open for too long. */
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
  #idle: NodeJS.Timeout | undefined
  #hasHungUp = false
  #isClosed = false
  #openRequests = 0

  constructor(
    readonly key: string,
    toolkit: Toolkit,
    private readonly patience: Patience,
  ) {
    // The response to a cancelled call would otherwise stay open.
    this.connection = new Connection(toolkit, (id) => this.#transport.closeSSEStream(id))
    this.#opened = this.connection.open(this.#transport)
    this.#waitAnew()
    void this.connection.closed.then(() => {
      this.#isClosed = true
      clearTimeout(this.#idle)
    })
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!response.closed) {
      this.#openRequests += 1
      this.#hasHungUp = false
      response.once('close', () => {
        this.#openRequests -= 1
        this.#hasHungUp ||= request.method === 'GET' && response.statusCode === 200
        this.#waitAnew()
      })
      await this.#opened
      await this.#transport.handleRequest(request, response)
    }
    // Its first request was not a valid `initialize`.
    if (!this.#transport.sessionId) await this.connection.close()
  }

  #waitAnew(): void {
    clearTimeout(this.#idle)
    if (this.#isClosed) return
    const { idleMs, hungUpMs } = this.patience
    const end = () => this.#openRequests === 0 && this.connection.close()
    this.#idle = setTimeout(end, this.#hasHungUp ? hungUpMs : idleMs)
  }
}
