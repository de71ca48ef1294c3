// One request of a harness's, on its way to the provider in the provider's own format, and the reply on its way back.
import { once } from 'node:events'
import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import { APICallError } from '@ai-sdk/provider'
import { HutchError } from '../../protocol/errors.js'
import type { Usage } from '../../protocol/events.js'
import { diagnose } from '../failures.js'
import { Mask } from '../mask.js'
import type { Fetch } from '../outbound/outbound.js'
import type { Api, Target } from '../profiles.js'
import { CutShortError } from '../reply.js'
import { type RetryOptions, withRetries } from '../retries.js'
import { Meter } from './meter.js'
import { withSubstance } from './summary.js'

/** All that a harness may ask a provider for. */
export const PATHS: Record<Api, string[]> = {
  anthropic: ['/v1/messages', '/v1/messages/count_tokens'],
  'openai-responses': ['/v1/responses'],
  'openai-chat': ['/v1/chat/completions'],
}

/** Any other might choose an account, a project or a route. */
const PASSED_HEADERS = /^(accept|user-agent|anthropic-(version|beta)|openai-beta|x-app|originator|session[_-]id)$/

/** A value that is shorter is no secret, and would be found where it is not. */
const MIN_SECRET_LENGTH = 8

export interface Passage extends RetryOptions {
  target: Target
  fetch: Fetch
  path: string
  headers: IncomingHttpHeaders
  body: string
  response: ServerResponse
  onBytes(): void
  isCompacting(): boolean
}

export interface Passed {
  usage: Usage
  isEstimated: boolean
  /** Why the reply did not reach its end, unless that was the harness's doing. */
  failure: HutchError | undefined
}

/** Throws if no reply begins. If the provider refused the request itself, the harness has then been given its words. */
export async function pass(passage: Passage): Promise<Passed> {
  const { target, response, signal, body } = passage
  const { host, pathname } = new URL(target.baseUrl)
  const secrets = [target.key?.value ?? '', pathname.replace(/\/v\d+$/, '')]
  const maskOf = (values: string[]): Mask => new Mask(values.filter(({ length }) => length >= MIN_SECRET_LENGTH))

  // A provider may go on with a request that was hung up on, and charge for it.
  const unlessHungUp = (error: unknown): undefined => {
    if (!signal.aborted || APICallError.isInstance(error)) throw error
  }
  const attempt = (): Promise<Response | undefined> => open(passage, maskOf([...secrets, host])).catch(unlessHungUp)
  const upstream = await withRetries(attempt, target, passage)
  const type = upstream?.headers.get('content-type') ?? 'application/json'
  const isStream = type.includes('event-stream')
  const [meter, masked] = [new Meter(Buffer.byteLength(body), isStream), maskOf(secrets).pieces()]
  if (!upstream) return { ...meter.finish({ isWhole: false }), failure: undefined }

  async function* metered(): AsyncGenerator<Buffer> {
    for await (const chunk of upstream?.body ?? []) {
      const bytes = Buffer.from(chunk)
      meter.push(bytes)
      passage.onBytes()
      yield bytes
    }
  }
  response.writeHead(200, { 'content-type': type }).flushHeaders()
  try {
    for await (const bytes of isStream && passage.isCompacting() ? withSubstance(metered()) : metered()) {
      if (!response.write(masked.push(bytes))) await once(response, 'drain', { signal })
    }
    response.end(masked.flush())
    return { ...meter.finish({ isWhole: true }), failure: undefined }
  } catch (thrown) {
    const cause = thrown instanceof HutchError ? thrown : new CutShortError()
    const failure = signal.aborted ? undefined : diagnose(cause, target, 0).error
    response.destroy()
    return { ...meter.finish({ isWhole: false }), failure }
  }
}

async function open({ target, fetch, path, headers, body, response, signal }: Passage, mask: Mask): Promise<Response> {
  const { api, baseUrl, key, bearer } = target
  const url = api === 'anthropic' ? baseUrl.replace(/\/v1$/, '') + path : baseUrl + path.slice('/v1'.length)
  const own = Object.entries(headers).filter(([name]) => PASSED_HEADERS.test(name))
  const login =
    key && (api === 'anthropic' && !bearer ? { 'x-api-key': key.value } : { authorization: `Bearer ${key.value}` })
  const all = { ...Object.fromEntries(own), ...login, 'content-type': 'application/json' } as Record<string, string>
  const upstream = await fetch(url, { method: 'POST', headers: all, body, signal })
  if (upstream.ok) return upstream

  const responseBody = await upstream.text()
  // A harness mends some of these by itself, by compacting or by leaving a feature out.
  if ([400, 404, 413, 422].includes(upstream.status)) {
    response.writeHead(upstream.status, { 'content-type': 'application/json' }).end(mask.text(responseBody))
  }
  throw new APICallError({
    ...{ url, requestBodyValues: null, statusCode: upstream.status, responseBody, message: messageIn(responseBody) },
    responseHeaders: Object.fromEntries(upstream.headers),
  })
}

function messageIn(body: string): string {
  try {
    return `${JSON.parse(body).error.message ?? ''}`
  } catch {
    return ''
  }
}
