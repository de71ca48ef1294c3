import { errnoOf, HutchError } from '../../protocol/errors.js'

/** An error, and all that led to it. */
export function causes(thrown: unknown): unknown[] {
  const chain = [thrown]
  for (let link = thrown; link instanceof Error && link.cause && chain.length < 8; link = link.cause) {
    chain.push(link.cause)
  }
  return chain
}

/** The innermost code, such as `ECONNREFUSED`. It names no address, as Node's messages do. */
export const rootCode = (thrown: unknown): string | undefined => causes(thrown).map(errnoOf).findLast(Boolean)

/** Why a connection failed, in a few words. */
export const reasonOf = (thrown: unknown): string =>
  thrown instanceof HutchError
    ? thrown.message.replace(/\.$/, '')
    : (rootCode(thrown) ?? HutchError.from(thrown).message)
