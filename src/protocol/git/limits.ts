// Apart from the schemas, so that clients need not load zod.
import { HutchError } from '../errors.js'

/** How much of a repository's history a guest gets. */
export interface HistoryLimits {
  /** 0 is none. */
  commits: number
  /** Of commits, trees and the versions of files that the copy does not have, uncompressed. */
  sizeMiB: number
}

export const DEFAULT_HISTORY: HistoryLimits = { commits: 200, sizeMiB: 32 }
export const MAX_HISTORY: HistoryLimits = { commits: 10_000, sizeMiB: 512 }

/** What one branch may bring back. The bytes count both versions of each change. */
export const MAX_BRANCH_COMMITS = 1000
const MAX_BRANCH_CHANGES = 200_000
const MAX_BRANCH_BYTES = 512 * 1024 * 1024
export const MAX_MESSAGE_CHARACTERS = 65_536
export const MAX_NAME_CHARACTERS = 256
export const MAX_TIME = 2 ** 33
export const MAX_LINK_BYTES = 4095

export function requireBranchSize({ commits = 0, changes = 0, bytes = 0 }): void {
  if (commits <= MAX_BRANCH_COMMITS && changes <= MAX_BRANCH_CHANGES && bytes <= MAX_BRANCH_BYTES) return
  throw new HutchError(
    'limit_exceeded',
    `No branch was made. It would have over ${MAX_BRANCH_COMMITS} commits, ${MAX_BRANCH_CHANGES} changes or ${MAX_BRANCH_BYTES >> 20} MiB.`,
    'Squash the commits in the sandbox, or apply to the folder.',
  )
}
