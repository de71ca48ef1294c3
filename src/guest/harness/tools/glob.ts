import { matcherOf } from '../../../protocol/walk.js'

export interface GlobFilter {
  /** For ripgrep. */
  args: string[]
  /** For the paths that it prints. */
  keeps(path: string): boolean
}

/** ripgrep's own --glob would override .gitignore. A file type does not, but knows only names, so folders are tested here. */
export function globFilter(glob: string | null | undefined): GlobFilter {
  if (!glob || glob.startsWith('!')) return { args: glob ? [`--glob=${glob}`] : [], keeps: () => true }
  const patterns = expandBraces(glob.replace(/^(\.|\/workspace)\//, '/'))
  const matcher = matcherOf(
    patterns.map((pattern) => (pattern.includes('/') ? pattern.replace(/^(?!\/)/, '**/') : pattern)),
  )
  const names = patterns.map((pattern) => pattern.split('/').at(-1) || '*')
  return {
    args: [...names.map((name) => `--type-add=wanted:${name}`), '--type=wanted'],
    keeps: (path) => matcher.ignores(path.replace(/^\/+/, '')),
  }
}

/** `*.{ts,js}` gives `*.ts` and `*.js`. A few groups are plenty, and each one multiplies the patterns. */
function expandBraces(glob: string, groupsLeft = 3): string[] {
  const [, before, choices, after] = /^(.*?)\{([^{}]*)\}(.*)$/s.exec(glob) ?? []
  if (choices === undefined || groupsLeft === 0) return [glob]
  return choices.split(',').flatMap((choice) => expandBraces(before + choice + after, groupsLeft - 1))
}
