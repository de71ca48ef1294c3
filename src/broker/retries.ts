import { setTimeout as sleep } from 'node:timers/promises'
import { abortError, HutchError } from '../protocol/errors.js'
import { diagnose } from './failures.js'
import type { Target } from './profiles.js'

const MAX_ATTEMPTS = 5
const MAX_WAIT_MS = 120_000

export interface RetryOptions {
  signal: AbortSignal
  onRetry(error: HutchError, waitMs: number): void
  mayRepeat?(): boolean
}

/** Makes a request to a provider again after each passing fault. */
export async function withRetries<T>(
  request: () => Promise<T>,
  target: Target,
  { signal, onRetry, mayRepeat = () => true }: RetryOptions,
): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await request()
    } catch (thrown) {
      if (signal.aborted) throw abortError(signal)
      const { error, retryable, retryAfterMs } = diagnose(thrown, target, Date.now())
      if (!retryable || !mayRepeat() || attempt === MAX_ATTEMPTS) throw error
      const waitMs = retryAfterMs ?? 250 * 2 ** attempt * (1 - Math.random() / 4)
      if (waitMs > MAX_WAIT_MS)
        throw new HutchError(error.code, error.message, `Try again in ${Math.ceil(waitMs / 1000)} s.`)
      onRetry(error, waitMs)
      await sleep(waitMs, undefined, { signal }).catch(() => Promise.reject(abortError(signal)))
    }
  }
}
