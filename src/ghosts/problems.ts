import type { ErrorCode, ErrorData } from '../protocol/errors.js'

const KEYLESS: ErrorCode[] = ['key_missing', 'credential_error']
const CROWDED: ErrorCode[] = ['host_full', 'quota_exceeded']

/** Every turn would fail in the same way until the owner acts, or the day is over. So it is reported once. */
export const isOwnersToMend = (error: ErrorData | null): boolean =>
  error !== null && [...KEYLESS, 'key_refused', 'budget_exceeded'].includes(error.code)

/** A message that meets this before its turn has begun stays queued, and is tried again. */
export const isWorthWaitingOut = ({ code }: ErrorData): boolean =>
  [...KEYLESS, ...CROWDED, 'invalid_config'].includes(code)
