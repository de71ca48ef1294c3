// Errors that name the field of a request that they are about.
import { type ErrorCode, type ErrorData, HutchError } from '../protocol/errors.js'

export const refusal = (
  param: string,
  message: string,
  hint: string,
  code: ErrorCode = 'invalid_argument',
): HutchError => Object.assign(new HutchError(code, message, hint), { param })

export const paramOf = (error: HutchError): string | null =>
  'param' in error && typeof error.param === 'string' ? error.param : null

export function blame(param: string, thrown: unknown): HutchError {
  const error = HutchError.from(thrown)
  return error.code === 'internal' ? error : refusal(param, error.message, error.hint, error.code)
}

/** Whatever `work` throws is about `param`. */
export function about<T>(param: string, work: () => T): T {
  try {
    return work()
  } catch (thrown) {
    throw blame(param, thrown)
  }
}

/** OpenAI's clients show only a message, so that has the hint too. */
export const sentenceOf = ({ message, hint }: ErrorData): string => `${message} ${hint}`.trim()
