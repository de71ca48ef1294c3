// What becomes of each connection and request, whichever door it came in by.
import { setMaxListeners } from 'node:events'
import type { IncomingMessage, Server, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import { onAbort } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import { LOCAL_DOOR } from './access.js'
import type { Core } from './core.js'
import { E2bDoor } from './e2b/door.js'
import type { Door, Listener } from './http.js'
import { createServer } from './listeners.js'
import { timeRequest } from './observe/log.js'

const stopping = new HutchError('daemon_unavailable', 'The daemon is stopping.', 'Try again shortly.')

/** In the forms of Hutch's clients, OpenAI's and E2B's at once. */
const STOPPING = JSON.stringify({ error: stopping, code: 503, message: `${stopping.message} ${stopping.hint}` })

export class Reception {
  /** Requests, and connections that were upgraded. */
  open = 0
  /** Those of the app, which finds the next daemon by itself. */
  openInBrowsers = 0
  readonly #servers: Server[] = []
  readonly #closed = new AbortController()
  readonly #e2b: E2bDoor
  #isClosing = false

  constructor(
    core: Core,
    private readonly api: Listener,
    /** Called whenever one of them has ended. */
    private readonly onUse: () => void,
  ) {
    this.#e2b = new E2bDoor(core)
    setMaxListeners(0, this.#closed.signal)
  }

  /** For the Unix socket. A CONNECT there leads to a door that needs a key, which its client may then lend to others. */
  forOwner(): Server {
    const keyed = this.forKeys({ ...LOCAL_DOOR, needsKey: true })
    return this.#serve(LOCAL_DOOR, this.api).on('connect', (_, socket: Duplex) => {
      this.#closeWithUs(socket).write('HTTP/1.1 200 OK\r\n\r\n')
      keyed.emit('connection', socket)
    })
  }

  forKeys(door: Door): Server {
    const listener: Listener = async (request, response) => {
      // A connection that is still open would go on bringing work, and wake what is being saved.
      if (this.#isClosing)
        response.writeHead(503, { 'content-type': 'application/json', connection: 'close' }).end(STOPPING)
      else if (!this.#e2b.request(request, response, door)) await this.api(request, response, door)
    }
    return this.#serve(door, listener).on('upgrade', (request, socket: Duplex, head) => {
      this.#count(this.#closeWithUs(socket))
      if (!this.#e2b.upgrade(request, socket, head, door))
        socket.end('HTTP/1.1 400 Bad Request\r\n\r\n', () => socket.destroy())
    })
  }

  /** No sandbox's page is served here, by any name. */
  forBrowsers(door: Door): Server {
    return this.#serve(door, this.api).on('request', (_, response) => {
      this.openInBrowsers += 1
      response.once('close', () => {
        this.openInBrowsers -= 1
      })
    })
  }

  stopListening(): void {
    this.#isClosing = true
    for (const server of this.#servers) server.close()
  }

  hangUp(): void {
    for (const server of this.#servers) server.closeAllConnections()
    this.#closed.abort()
  }

  #serve(door: Door, listener: Listener): Server {
    const server = createServer(door).on('request', (request: IncomingMessage, response) => {
      this.#count(response)
      timeRequest(request, response)
      void listener(request, response, door)
    })
    this.#servers.push(server)
    return server
  }

  #count(use: ServerResponse | Duplex): void {
    this.open += 1
    use.once('close', () => {
      this.open -= 1
      this.onUse()
    })
  }

  /** A server forgets a socket that it has handed over. */
  #closeWithUs(socket: Duplex): Duplex {
    const link = onAbort(this.#closed.signal, () => socket.destroy())
    return socket.on('error', () => {}).once('close', () => link[Symbol.dispose]())
  }
}
