import { HutchError } from '../../../protocol/errors.js'
import { DEFAULT_HISTORY, type HistoryLimits, MAX_HISTORY } from '../../../protocol/git/limits.js'

/** False is no history, and a number is that many commits. */
export type HistoryOption = boolean | number | Partial<HistoryLimits>

export function historyLimits(option: HistoryOption = true): HistoryLimits {
  if (option === true) return DEFAULT_HISTORY
  const wanted = option && typeof option === 'object' ? option : { commits: option === false ? 0 : option }
  const { commits = DEFAULT_HISTORY.commits, sizeMiB = DEFAULT_HISTORY.sizeMiB } = wanted
  const fits = (value: number, most: number): boolean => Number.isInteger(value) && value >= 0 && value <= most
  if (fits(commits, MAX_HISTORY.commits) && fits(sizeMiB, MAX_HISTORY.sizeMiB)) return { commits, sizeMiB }
  throw new HutchError(
    'invalid_argument',
    `history must be false, or whole numbers of up to ${MAX_HISTORY.commits} commits and ${MAX_HISTORY.sizeMiB} MiB.`,
    'Correct it and try again.',
  )
}
