// The way to Telegram. Every URL here has the token in it, so no error leaves as it came.
import type { Readable } from 'node:stream'
import { Api, type ApiClientOptions, GrammyError, HttpError } from 'grammy'
import { type Dispatcher, EnvHttpProxyAgent, request } from 'undici'
import { errnoOf, HutchError } from '../protocol/errors.js'
import type { Environment } from '../protocol/home.js'
import { inline } from '../protocol/plain-text.js'
import type { Access } from './access.js'

/** Longer than a poll. A connection that has died without a word is given up after this. */
const SILENCE_MS = 60_000

/** What grammY gives its `fetch`. */
interface Outgoing {
  headers: Record<string, string>
  body: string | Readable
  signal: AbortSignal
}

/** A request that Telegram refused, or that got no answer. */
export class TelegramError extends Error {
  constructor(
    message: string,
    /** Absent if there was no answer. */
    readonly status?: number,
    /** Of a 429. */
    readonly retryAfterMs?: number,
  ) {
    super(message)
  }
}

/** Whether the same request would only be refused again. */
export const isRefusal = (error: unknown): error is TelegramError & { status: 400 | 413 } =>
  error instanceof TelegramError && [400, 413].includes(error.status ?? 0)

export class Telegram {
  readonly #access: Access
  readonly #api: Api
  readonly #dispatcher: Dispatcher

  constructor(access: Access, env: Environment) {
    this.#access = access
    this.#dispatcher = dispatcherFor(env)
    const fetch = this.#fetch.bind(this) as unknown as ApiClientOptions['fetch']
    this.#api = new Api(access.token, { apiRoot: access.apiRoot, fetch })
  }

  async call<Result>(method: (api: Api) => Promise<Result>): Promise<Result> {
    try {
      return await method(this.#api)
    } catch (error) {
      if (error instanceof HttpError) throw this.#unanswered(error.error)
      if (!(error instanceof GrammyError)) throw error
      const retryAfterMs = error.error_code === 429 ? (error.parameters.retry_after ?? 5) * 1000 : undefined
      throw new TelegramError(this.#redact(`${error.description}`), error.error_code, retryAfterMs)
    }
  }

  async download(fileId: string, maxBytes: number): Promise<Buffer> {
    const { file_path: path } = await this.call((api) => api.getFile(fileId))
    const url = `${this.#access.apiRoot}/file/bot${this.#access.token}/${path}`
    try {
      const { statusCode, body } = await request(url, { dispatcher: this.#dispatcher })
      if (statusCode !== 200) {
        await body.dump()
        throw new TelegramError(`The download was answered with ${statusCode}`, statusCode)
      }
      const chunks: Buffer[] = []
      let size = 0
      for await (const chunk of body) {
        size += chunk.length
        if (size > maxBytes) throw new TelegramError('The file is too big', 413)
        chunks.push(chunk)
      }
      return Buffer.concat(chunks)
    } catch (error) {
      throw error instanceof TelegramError ? error : this.#unanswered(error)
    }
  }

  /** grammY's own knows no proxy, and follows redirects. */
  async #fetch(url: string, { headers, body, signal }: Outgoing): Promise<{ json(): Promise<unknown> }> {
    const answer = await request(url, { method: 'POST', headers, body, signal, dispatcher: this.#dispatcher })
    const text = await answer.body.text()
    const { statusCode } = answer
    // A gateway in front of the API answers in HTML.
    const other = {
      ok: false,
      error_code: statusCode,
      description: `The answer was ${statusCode}, and not the Bot API's`,
    }
    const isJson = `${answer.headers['content-type']}`.includes('json')
    return { json: async () => (isJson ? { ...other, ...JSON.parse(text) } : other) }
  }

  #unanswered(cause: unknown): TelegramError {
    const reason = (cause instanceof Error && cause.message) || errnoOf(cause) || 'no answer'
    return new TelegramError(this.#redact(`${new URL(this.#access.apiRoot).host} cannot be reached: ${reason}`))
  }

  #redact(text: string): string {
    const secret = this.#access.token.replace(/^\d+:/, '')
    return inline(text.replaceAll(secret, '[token]').slice(0, 300))
  }
}

function dispatcherFor(env: Environment): Dispatcher {
  const proxy = (env.https_proxy || env.HTTPS_PROXY || '').trim()
  try {
    return new EnvHttpProxyAgent({
      httpProxy: '',
      httpsProxy: proxy && !proxy.includes('://') ? `http://${proxy}` : proxy,
      noProxy: env.no_proxy || env.NO_PROXY || '',
      headersTimeout: SILENCE_MS,
      bodyTimeout: SILENCE_MS,
    })
  } catch {
    throw new HutchError('invalid_config', 'HTTPS_PROXY is not the URL of a proxy.', 'Write it as http://host:port.')
  }
}
