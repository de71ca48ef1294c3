// Errors in the forms by which E2B's clients choose their own classes.
import { type ErrorCode, HutchError, httpStatusOf } from '../../protocol/errors.js'

/** Clients tell a sandbox that has gone from one that is out of reach by these very words. */
const NOT_RUNNING = 'The sandbox was not found running.'

const isGone = ({ code }: HutchError): boolean => code === 'sandbox_stopped' || code === 'sandbox_paused'

export const textOf = (error: HutchError): string =>
  `${isGone(error) ? `${NOT_RUNNING} ` : ''}${error.message} ${error.hint}`

export const unsupported = (what: string, hint: string): HutchError =>
  new HutchError('unsupported', `Hutch does not support E2B's ${what}.`, hint)

/** For a call about a sandbox. */
export const controlStatusOf = (error: HutchError): number =>
  ({ sandbox_stopped: 404, quota_exceeded: 429 })[error.code as string] ?? httpStatusOf(error.code)

/** For a call into one. */
export const envdStatusOf = (error: HutchError): number => (isGone(error) ? 502 : controlStatusOf(error))

const RPC_CODES: Partial<Record<ErrorCode, string>> = {
  invalid_argument: 'invalid_argument',
  unauthorized: 'unauthenticated',
  permission_denied: 'permission_denied',
  not_found: 'not_found',
  conflict: 'already_exists',
  limit_exceeded: 'out_of_range',
  quota_exceeded: 'resource_exhausted',
  host_full: 'resource_exhausted',
  timeout: 'deadline_exceeded',
  cancelled: 'canceled',
  unsupported: 'unimplemented',
  sandbox_stopped: 'unavailable',
  sandbox_paused: 'unavailable',
  channel_reset: 'unavailable',
  guest_silent: 'unavailable',
}

export const rpcErrorOf = (error: HutchError): { code: string; message: string } => ({
  code: RPC_CODES[error.code] ?? 'internal',
  message: textOf(error),
})

/** For `.catch`, where an error means something else to a client than it does to Hutch. */
export const recoding =
  (from: ErrorCode, to: ErrorCode) =>
  (thrown: unknown): Promise<never> => {
    const { code, message, hint } = HutchError.from(thrown)
    return Promise.reject(code === from ? new HutchError(to, message, hint) : thrown)
  }
