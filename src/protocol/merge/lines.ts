import { diffArrays } from 'diff'

/** Past this, the file counts as a conflict. Finding the least difference is quadratic. */
const SEARCH_MS = 10_000

/** The base's lines from `start` up to `end` become `lines`. */
interface Edit {
  start: number
  end: number
  lines: string[]
}

/**
 * Merges two descendants of `base` by lines, or returns nothing if they conflict. As in git, different edits conflict
 * when they overlap or touch, and binary files never merge.
 */
export function mergeLines(base: Buffer, ours: Buffer, theirs: Buffer): Buffer | undefined {
  if (ours.equals(base) || ours.equals(theirs)) return theirs
  if (theirs.equals(base)) return ours
  if ([base, ours, theirs].some((bytes) => bytes.includes(0))) return undefined
  const lines = linesOf(base)
  const [first, second] = [editsOf(lines, linesOf(ours)), editsOf(lines, linesOf(theirs))]
  if (!first || !second) return undefined

  let merged = ''
  let last: Edit | undefined
  for (const edit of [...first, ...second].sort((a, b) => a.start - b.start || a.end - b.end)) {
    if (last && edit.start <= last.end) {
      if (JSON.stringify(edit) !== JSON.stringify(last)) return undefined
    } else merged += lines.slice(last?.end, edit.start).join('') + edit.lines.join('')
    last = edit
  }
  return Buffer.from(merged + lines.slice(last?.end).join(''), 'latin1')
}

/** Latin-1 maps bytes to characters one to one, so text in any encoding comes through unchanged. */
const linesOf = (bytes: Buffer): string[] => (bytes.length > 0 ? bytes.toString('latin1').split(/(?<=\n)/) : [])

function editsOf(base: string[], changed: string[]): Edit[] | undefined {
  const runs = diffArrays(base, changed, { timeout: SEARCH_MS })
  const edits: Edit[] = []
  let at = 0
  for (const { added, removed, value } of runs ?? []) {
    if (added || removed) {
      if (edits.at(-1)?.end !== at) edits.push({ start: at, end: at, lines: [] })
      const edit = edits.at(-1) as Edit
      if (added) edit.lines = edit.lines.concat(value)
      else edit.end += value.length
    }
    if (!added) at += value.length
  }
  return runs && edits
}
