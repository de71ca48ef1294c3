import { setTimeout as sleep } from 'node:timers/promises'
import { HutchError } from '../protocol/errors.js'

/** The wait after so many failures in a row. */
export const backOffMs = (failures: number, mostMs = 60_000): number => Math.min(mostMs, 250 * 2 ** (failures - 1))

/** Ends early, and without an error, if `signal` aborts. */
export const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(Math.min(Math.max(0, ms), 2 ** 31 - 1), undefined, { signal }).catch(() => {})

export const isDaemonAway = (error: unknown): boolean => HutchError.from(error).code === 'daemon_unavailable'

/** Repeats `work` for as long as the daemon is away, so it must be safe to repeat. */
export async function untilAnswered<Result>(
  work: () => Promise<Result>,
  signal: AbortSignal,
  onFailure?: (failures: number) => void,
): Promise<Result> {
  for (let failures = 1; ; failures++) {
    try {
      return await work()
    } catch (error) {
      if (!isDaemonAway(error)) throw error
      onFailure?.(failures)
      await pause(backOffMs(failures, 10_000), signal)
      signal.throwIfAborted()
    }
  }
}
