// The daemon's HTTP API, from a page.
import { type ErrorData, HutchError } from '../../protocol/errors.js'
import { kept, Store } from '../live/store.js'

/** A key, or the token of a sign-in. It is no cookie, since a browser sends those to every port of a host, a sandbox's too. */
export const token = kept<string | null>('token', null)

/** Why the last token is no longer used. */
export const refusal = new Store<HutchError | undefined>(undefined)

export const AWAY = new HutchError(
  'daemon_unavailable',
  'The daemon does not answer.',
  'Check your connection, or run "hutch web" on its machine.',
)

export type Method = 'GET' | 'POST' | 'PUT' | 'DELETE'

export interface Request {
  json?: unknown
  body?: Blob
  signal?: AbortSignal | undefined
  /** In place of the kept token. */
  bearer?: string
}

/** A path in which each value stays one part, whatever it holds. */
export const path = (parts: TemplateStringsArray, ...values: (string | number)[]): string =>
  String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(`${value}`.toWellFormed())))

export async function send(
  method: Method,
  to: string,
  { json, body, signal, bearer }: Request = {},
): Promise<Response> {
  const shown = bearer ?? token.get()
  const headers = {
    authorization: `Bearer ${shown}`,
    ...(json !== undefined && { 'content-type': 'application/json' }),
  }
  const request = { method, headers, signal, body: body ?? JSON.stringify(json), cache: 'no-store' } as const
  const response = await fetch(`/v1${to}`, request).catch(() => Promise.reject(AWAY))
  if (response.ok) return response
  const answer: { error?: ErrorData } = await response.json().catch(() => ({}))
  const error = answer.error ? HutchError.fromJSON(answer.error) : AWAY
  if (error.code === 'unauthorized' && shown === token.get()) {
    refusal.set(error)
    token.set(null)
  }
  throw error
}

export async function call<Result = void>(method: Method, to: string, request?: Request): Promise<Result> {
  const response = await send(method, to, request)
  return response.status === 204 ? (undefined as Result) : response.json().catch(() => Promise.reject(AWAY))
}

/** The lines of a body, as many at a time as have come. */
export async function* linesIn({ body }: Response): AsyncGenerator<string[]> {
  const reader = (body as ReadableStream<BufferSource>).pipeThrough(new TextDecoderStream()).getReader()
  try {
    for (let rest = ''; ; ) {
      const { done, value } = await reader.read().catch(() => Promise.reject(AWAY))
      if (done) return
      const lines = value.split('\n')
      lines[0] = rest + lines[0]
      rest = lines.pop() ?? ''
      yield lines
    }
  } finally {
    reader.cancel().catch(() => {})
  }
}

export interface Streaming<Data> extends Request {
  /** The next is not read until this has settled. */
  onData?(data: Data, bytes: Uint8Array<ArrayBuffer>): unknown
}

type Line<Data, Result> = { data: Data; bytes?: string } | { end: true; result: Result } | { error: ErrorData }

export async function stream<Data, Result = void>(
  method: Method,
  to: string,
  request: Streaming<Data> = {},
): Promise<Result> {
  for await (const lines of linesIn(await send(method, to, request))) {
    for (const line of lines.map((text): Line<Data, Result> => JSON.parse(text))) {
      if ('error' in line) throw HutchError.fromJSON(line.error)
      if ('end' in line) return line.result
      await request.onData?.(
        line.data,
        Uint8Array.from(atob(line.bytes ?? ''), (unit) => unit.charCodeAt(0)),
      )
    }
  }
  throw AWAY
}
