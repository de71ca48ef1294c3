import { APICallError, InvalidResponseDataError } from '@ai-sdk/provider'
import { type ErrorCode, HutchError } from '../protocol/errors.js'
import { plain } from '../protocol/plain-text.js'
import { causes, rootCode } from './outbound/causes.js'
import type { Target } from './profiles.js'
import { CutShortError } from './reply.js'

export interface Failure {
  /** Names neither the key nor the URL, since it goes into the event log. */
  error: HutchError
  retryable: boolean
  /** How long the provider asked us to wait. */
  retryAfterMs?: number | undefined
}

/** The conversation does not fit the model's context. */
export class OverflowError extends HutchError {
  // What it would inherit takes any HutchError for one.
  static override [Symbol.hasInstance](value: unknown): value is OverflowError {
    return Object.prototype.isPrototypeOf.call(OverflowError.prototype, Object(value))
  }
}

/** Sorts what a request threw, by status and type and never by its wording. */
export function diagnose(thrown: unknown, target: Target, now: number): Failure {
  const { provider, key } = target
  const failure = (code: ErrorCode, message: string, hint: string, retryable: boolean): Failure => ({
    error: new HutchError(code, plain(redact(message, target)).slice(0, 2000), hint),
    retryable,
  })
  if (thrown instanceof HutchError) return { error: thrown, retryable: false }
  const later = 'Try again later.'
  const status = APICallError.isInstance(thrown) ? thrown.statusCode : undefined

  if (!APICallError.isInstance(thrown) || status === undefined || status < 300) {
    if (thrown instanceof CutShortError || InvalidResponseDataError.isInstance(thrown)) {
      return failure(
        'provider_error',
        `The reply from ${provider} broke off.`,
        'Try again, and check its base URL.',
        true,
      )
    }
    const errno = rootCode(thrown)
    if (errno) {
      return failure(
        'provider_error',
        `The connection to ${provider} failed (${errno}).`,
        'Check its base URL and your network.',
        true,
      )
    }
    return failure('provider_error', `${provider} failed: ${messageOf(causes(thrown).at(-1))}`, later, true)
  }

  const answer = `${provider} answered ${status}: ${thrown.message || thrown.responseBody || 'no reason given'}`
  if (status === 401 || status === 403) {
    const hint = key ? `Check ${key.variable}.` : `Set providers.${provider}.apiKey in config.yaml.`
    return failure('key_refused', answer, hint, false)
  }
  if (status < 400) return failure('provider_error', answer, 'Redirects are not followed. Correct the base URL.', false)
  if (status === 404) return failure('provider_error', answer, "Check the model's name and the base URL.", false)
  if (isOverflow(thrown)) {
    const { error } = failure('limit_exceeded', answer, 'Compact the conversation, or start a new session.', false)
    return { error: new OverflowError(error.code, error.message, error.hint), retryable: false }
  }
  if (status < 500 && ![408, 409, 429].includes(status)) {
    return failure('provider_error', answer, 'Check the model, and what was attached.', false)
  }
  return {
    ...failure(status === 429 ? 'rate_limited' : 'provider_error', answer, later, true),
    retryAfterMs: retryAfter(thrown.responseHeaders ?? {}, now),
  }
}

/** The one exception: only OpenAI gives this a code, and every other provider a plain 400 with its own words. */
function isOverflow({ statusCode = 0, responseBody = '' }: APICallError): boolean {
  const words = /context[_ ](length|window|size|limit)|prompt is too long|maximum prompt length|too many tokens/i
  return statusCode === 413 || (statusCode === 400 && words.test(responseBody))
}

function retryAfter(headers: Record<string, string>, now: number): number | undefined {
  const value = headers['retry-after'] ?? ''
  const readings = [
    Number.parseFloat(headers['retry-after-ms'] ?? ''),
    /^[\d.]+$/.test(value) ? Number(value) * 1000 : Math.max(0, Date.parse(value) - now),
  ]
  return readings.find((ms) => ms >= 0)
}

/** An error in the middle of a stream arrives as the provider's own JSON. */
function messageOf(thrown: unknown): string {
  const hasMessage = typeof thrown === 'object' && thrown !== null && 'message' in thrown
  return hasMessage ? String(thrown.message) : JSON.stringify(thrown)
}

function redact(text: string, { key, baseUrl }: Target): string {
  const { host, pathname } = new URL(baseUrl)
  const secrets = { '[key]': key?.value, '[host]': host, '/[path]': pathname.replace(/\/v\d+$/, '') }
  // What is this short, such as the "x" that a local server is given as its key, is no secret and would garble the text.
  return Object.entries(secrets).reduce(
    (redacted, [label, secret = '']) => (secret.length >= 8 ? redacted.replaceAll(secret, label) : redacted),
    text,
  )
}
