// HTTP to the daemon. It is on node:http, with no schemas, because every CLI command pays for what this loads.
import { type ClientRequest, type IncomingMessage, request } from 'node:http'
import { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { onAbort } from '../protocol/deadline.js'
import { abortError, type ErrorData, errnoOf, HutchError } from '../protocol/errors.js'
import { type Environment, homeFolder, socketPath } from '../protocol/home.js'
import { decodePackets, PACKETS_TYPE, type Packet } from '../protocol/packets.js'
import { MAX_FILE_BYTES } from '../protocol/workspace.js'
import { ensureDaemon } from './daemon.js'

export interface RequestOptions {
  json?: unknown
  bytes?: Iterable<Uint8Array>
  signal?: AbortSignal | undefined
}

type Method = 'GET' | 'POST' | 'PUT' | 'DELETE'
type Envelope<Data> = { data: Data } | { end: true } | { error: ErrorData }

/** A streamed response. */
export interface Messages<Data> extends AsyncIterable<Packet<Data>> {
  /** Lets the process exit while this is still open. */
  unref(): void
}

export class Client {
  readonly home: string
  readonly #env: Environment
  /** Whether to start a daemon that is not running. */
  readonly #starts: boolean
  #checked: Promise<void> | undefined

  constructor(env: Environment, { starts = true } = {}) {
    this.home = homeFolder(env)
    this.#env = env
    this.#starts = starts
  }

  /** The same daemon, for requests that make no sense to a new one. */
  withoutStarting(): Client {
    return new Client(this.#env, { starts: false })
  }

  async json<Result>(method: Method, path: string, options: RequestOptions = {}): Promise<Result> {
    const response = await this.#respond(method, path, options)
    const body = await text(response).catch(() => Promise.reject(lost(options.signal)))
    return body ? JSON.parse(body) : (undefined as Result)
  }

  async stream<Data>(method: Method, path: string, options: RequestOptions = {}): Promise<Messages<Data>> {
    const response = await this.#respond(method, path, options)
    const messages = readMessages<Data>(response, options.signal)
    return { [Symbol.asyncIterator]: () => messages, unref: () => void response.socket.unref() }
  }

  async #respond(method: Method, path: string, options: RequestOptions): Promise<IncomingMessage> {
    const attempt = async (): Promise<IncomingMessage | undefined> => {
      if (this.#starts) this.#checked ??= ensureDaemon(this.withoutStarting(), this.#env)
      await this.#checked?.catch((error) => {
        this.#checked = undefined
        throw error
      })
      const response = await send(socketPath(this.home), method, `/v1${path}`, options)
      // The daemon may have left since the last request. Nothing has been sent then, so it is safe to repeat.
      if (!response) this.#checked = undefined
      return response
    }
    const response = (await attempt()) ?? (await attempt())
    if (!response) throw new HutchError('daemon_unavailable', 'The daemon is not running.', 'Run the command again.')
    if ((response.statusCode ?? 500) < 400) return response
    const body = await text(response).catch(() => Promise.reject(lost(options.signal)))
    response.socket?.destroy()
    if (body) throw HutchError.fromJSON(JSON.parse(body).error)
    throw new HutchError('invalid_argument', `The daemon refused the request: ${response.statusMessage}.`, 'Send less.')
  }
}

/** Resolves with nothing if no daemon listens. */
function send(
  socket: string,
  method: Method,
  path: string,
  options: RequestOptions,
): Promise<IncomingMessage | undefined> {
  const { json, bytes, signal } = options
  return new Promise((resolve, reject) => {
    const type = bytes ? 'application/octet-stream' : json === undefined ? undefined : 'application/json'
    const headers = type ? { 'content-type': type } : {}
    const outgoing: ClientRequest = request({ socketPath: socket, method, path, headers, agent: false }, resolve)
    const link = onAbort(signal, () => outgoing.destroy())
    outgoing.on('close', () => link[Symbol.dispose]())
    outgoing.on('error', (error) => {
      const absent = !signal?.aborted && ['ENOENT', 'ECONNREFUSED'].includes(errnoOf(error) ?? '')
      if (absent) resolve(undefined)
      else reject(errnoOf(error) === 'EACCES' ? HutchError.from(error) : lost(signal))
    })
    if (!bytes) outgoing.end(json === undefined ? undefined : JSON.stringify(json))
    else {
      const upload = (): unknown =>
        Readable.from(bytes, { objectMode: false })
          .on('error', (error) => {
            reject(HutchError.from(error))
            outgoing.destroy()
          })
          .pipe(outgoing)
      outgoing.once('socket', (connection) => connection.once('connect', upload))
    }
  })
}

async function* readMessages<Data>(response: IncomingMessage, signal?: AbortSignal): AsyncGenerator<Packet<Data>> {
  const isBinary = response.headers['content-type'] === PACKETS_TYPE
  const limits = { headBytes: 1024 * 1024, bodyBytes: 2 * MAX_FILE_BYTES }
  try {
    for await (const { head, body } of isBinary ? decodePackets(response, limits) : readLines(response)) {
      const envelope = head as Envelope<Data>
      if ('end' in envelope) return
      if ('error' in envelope) throw HutchError.fromJSON(envelope.error)
      yield { head: envelope.data, body }
    }
  } catch (error) {
    if (error instanceof HutchError) throw error
  }
  throw lost(signal)
}

async function* readLines(response: IncomingMessage): AsyncGenerator<Packet<unknown>> {
  let rest = ''
  for await (const piece of response.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = (rest + piece).split('\n')
    rest = lines.pop() ?? ''
    for (const line of lines) yield { head: JSON.parse(line), body: Buffer.alloc(0) }
  }
}

function lost(signal: AbortSignal | undefined): HutchError {
  if (signal?.aborted) return abortError(signal)
  return new HutchError('daemon_unavailable', 'The connection to the daemon was lost.', 'Resume the session and go on.')
}
