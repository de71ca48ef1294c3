import { type Hunk, PatchError } from './edits.js'

/** Ways to compare lines, strictest first. A looser one is tried only when no stricter one finds the hunk. */
const COMPARISONS: ((line: string) => string)[] = [(line) => line, (line) => line.trimEnd(), (line) => line.trim()]

export interface Bearings {
  /** Where the hunk before this one ended. Hunks usually come in order, but need not. */
  after: number
  /** How far that hunk was from where its header put it. */
  drift: number
}

/** The index in `file` at which the old lines of `hunk` start. Throws with the reason if there is no one such place. */
export function locate(file: string[], hunk: Hunk, { after, drift }: Bearings): number {
  const wanted = hunk.lines.filter((line) => line.kind !== '+').map((line) => line.text)
  const anchored = followAnchors(file, hunk.anchors, after)
  if (wanted.length === 0) return insertionPoint(file, hunk, anchored, drift)

  const places = COMPARISONS.reduce<number[]>((found, key) => (found.length ? found : find(file, wanted, key)), [])
  if (places.length === 0) throw new PatchError(explainMiss(file, wanted))
  const end = file.length - wanted.length
  if (hunk.atEnd && places.includes(end)) return end
  if (anchored !== undefined) {
    const below = places.find((place) => place + wanted.length > anchored)
    if (below !== undefined) return below
    throw new PatchError(`it matches only above its "@@" line, which is line ${anchored + 1}.`)
  }

  const { heading } = hunk
  const headed = heading ? file.findIndex((line) => line.includes(heading)) : -1
  const preferences = [(place: number) => place + wanted.length > headed, (place: number) => place >= after]
  const candidates = preferences.reduce((left, test) => (left.some(test) ? left.filter(test) : left), places)
  if (hunk.start !== undefined) {
    const expected = hunk.start - 1 + drift
    return candidates.reduce((best, place) => (Math.abs(place - expected) < Math.abs(best - expected) ? place : best))
  }
  if (candidates.length === 1) return candidates[0] as number
  const numbers = candidates.slice(0, 10).map((place) => place + 1)
  throw new PatchError(`it matches ${candidates.length} places, at lines ${numbers.join(', ')}. Add more context.`)
}

/** Where a hunk goes that only adds lines, and so has no text to be found by. */
function insertionPoint(file: string[], hunk: Hunk, anchored: number | undefined, drift: number): number {
  if (file.length === 0 || hunk.atEnd) return file.length
  if (anchored !== undefined) return anchored + 1
  if (hunk.anchors.length > 0) throw new PatchError(`the file has no line ${quote(hunk.anchors.at(-1))}.`)
  if (hunk.start) return Math.max(0, Math.min(hunk.start + drift, file.length))
  throw new PatchError('it has no context to say where it goes. To replace the whole file, delete it and create it.')
}

function find(file: string[], wanted: string[], key: (line: string) => string): number[] {
  const [lines, needle] = [file.map(key), wanted.map(key)]
  const places: number[] = []
  for (let at = 0; at + needle.length <= lines.length; at++) {
    if (needle.every((line, offset) => lines[at + offset] === line)) places.push(at)
  }
  return places
}

/** The line of the last anchor, or nothing if one of them is not in the file. */
function followAnchors(file: string[], anchors: string[], after: number): number | undefined {
  let found: number | undefined
  for (const anchor of anchors.map((text) => text.trim())) {
    const from = found ?? after
    const tests = [
      (line: string, index: number) => index >= from && line.trim() === anchor,
      (line: string, index: number) => index >= from && line.includes(anchor),
      (line: string) => line.includes(anchor),
    ]
    found = tests.map((test) => file.findIndex(test)).find((index) => index >= 0)
    if (found === undefined) return undefined
  }
  return found
}

/** Points at the place that shares most lines with the hunk, and at the first line that differs there. */
function explainMiss(file: string[], wanted: string[]): string {
  const offsets = new Map<string, number>()
  for (const [offset, line] of wanted.entries()) if (line.trim()) offsets.set(line.trim(), offset)
  const votes = new Map<number, number>()
  for (const [index, line] of file.entries()) {
    const offset = offsets.get(line.trim())
    if (offset !== undefined && offset <= index) votes.set(index - offset, (votes.get(index - offset) ?? 0) + 1)
  }
  const [start] = [...votes].sort((a, b) => b[1] - a[1])[0] ?? []
  if (start === undefined)
    return `the file has no place like it. It expects a line ${quote(wanted[0])}. Read the file again.`
  const offset = wanted.findIndex((line, offset) => file[start + offset]?.trim() !== line.trim())
  const actual = file[start + offset]
  const found =
    actual === undefined ? `the file ends at line ${file.length}` : `line ${start + offset + 1} is ${quote(actual)}`
  return `the closest place starts at line ${start + 1}, but ${found} where the hunk has ${quote(wanted[offset])}.`
}

const quote = (line = ''): string => JSON.stringify(line.slice(0, 300))
