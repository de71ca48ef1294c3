import { abortError, HutchError } from './errors.js'

/** Calls `listener` when `signal` aborts, or now if it has. Dispose to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: (error: HutchError) => void): Disposable {
  const notify = (): void => signal && listener(abortError(signal))
  if (signal?.aborted) notify()
  else signal?.addEventListener('abort', notify, { once: true })
  return { [Symbol.dispose]: () => signal?.removeEventListener('abort', notify) }
}

/** Like `onAbort`, but not for the end of an epoch: processes outlive streams. */
export function onCancel(signal: AbortSignal | undefined, listener: () => void): Disposable {
  return onAbort(signal, ({ code }) => code !== 'channel_reset' && listener())
}

/** A signal that aborts with `error` after `ms`, unless that is 0, or with `parent`. Dispose to clear its timer. */
export function deadline(ms: number, error: HutchError, parent?: AbortSignal): { signal: AbortSignal } & Disposable {
  const controller = new AbortController()
  const timer = ms > 0 ? setTimeout(() => controller.abort(error), ms) : undefined
  const link = onAbort(parent, (reason) => controller.abort(reason))
  return {
    signal: controller.signal,
    [Symbol.dispose]() {
      clearTimeout(timer)
      link[Symbol.dispose]()
    },
  }
}

export function timeoutError(what: string, ms: number, hint = 'Try again when the machine is less busy.'): HutchError {
  return new HutchError('timeout', `${what} took more than ${ms / 1000} s.`, hint)
}

/** Waits for `promise`, but no longer than `signal` allows. The work behind it is not stopped. */
export async function until<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  const { promise: aborted, reject } = deferred<never>()
  using _ = onAbort(signal, reject)
  return await Promise.race([aborted, promise])
}

export interface Deferred<T> {
  promise: Promise<T>
  resolve(value: T): void
  reject(error: unknown): void
}

/** A promise to settle from outside. A rejection that nobody awaits is not an unhandled one. */
export function deferred<T = void>(): Deferred<T> {
  let settle!: Omit<Deferred<T>, 'promise'>
  const promise = new Promise<T>((resolve, reject) => {
    settle = { resolve, reject }
  })
  promise.catch(() => {})
  return { promise, ...settle }
}

/** Wakes whoever waits for some state to change. Waiters check that state again in a loop. */
export class Bell {
  #next: Deferred<void> | undefined

  wait(): Promise<void> {
    this.#next ??= deferred()
    return this.#next.promise
  }

  ring(): void {
    this.#next?.resolve()
    this.#next = undefined
  }
}
