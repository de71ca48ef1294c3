import { isUtf8 } from 'node:buffer'
import { type Hunk, PatchError } from './edits.js'
import { reindent } from './indentation.js'
import { locate } from './locate.js'

const BOM = '\ufeff'

interface Line {
  text: string
  /** Empty for a last line that has none. */
  ending: string
}

/** Applies hunks to a file's bytes. Its encoding, its BOM and the ending of each untouched line stay as they are. */
export function patchText(bytes: Buffer, hunks: Hunk[], path: string): Buffer {
  if (hunks.length === 0) return bytes
  const encoding = encodingOf(bytes, path)
  const decoded = bytes.toString(encoding)
  const bom = decoded.startsWith(BOM) ? BOM : ''
  const lines = splitLines(decoded.slice(bom.length))
  const ending =
    2 * lines.filter((line) => line.ending === '\r\n').length > lines.filter((line) => line.ending).length
      ? '\r\n'
      : '\n'

  let finalNewline = lines.at(-1)?.ending !== ''
  const result: Line[] = []
  let next = 0
  for (const { hunk, start, number } of place(lines, hunks, path)) {
    if (start < next) throw new PatchError(`Hunk ${number} of ${path} overlaps another hunk. Join the two.`)
    while (next < start) result.push(lines[next++] as Line)
    for (const { kind, text } of hunk.lines) {
      if (kind === '+') result.push({ text, ending })
      else if (kind === ' ') result.push(lines[next++] as Line)
      else next += 1
    }
    if (hunk.noFinalNewline && next === lines.length) finalNewline = !hunk.noFinalNewline.new
  }

  const all = result.concat(lines.slice(next))
  const isBare = (index: number): boolean => index === all.length - 1 && !finalNewline
  const text = bom + all.map((line, index) => line.text + (isBare(index) ? '' : line.ending || ending)).join('')
  if (encoding === 'latin1' && /[\u0100-\uffff]/.test(text)) {
    throw new PatchError(`${path} is not UTF-8, and the patch adds characters that Latin-1 lacks.`)
  }
  return Buffer.from(text, encoding)
}

/** Finds every hunk in the file as it was, and returns them in the file's order. */
function place(lines: Line[], hunks: Hunk[], path: string): { hunk: Hunk; start: number; number: number }[] {
  const file = lines.map((line) => line.text)
  const bearings = { after: 0, drift: 0 }
  const placed = hunks.map((written, index) => {
    try {
      const found = locate(file, written, bearings)
      const whole = reindent(file, written, found)
      // Neighbouring hunks may share context, so only what lies between the first and last change is claimed.
      const first = whole.lines.findIndex((line) => line.kind !== ' ')
      const last = whole.lines.findLastIndex((line) => line.kind !== ' ')
      const lines = whole.lines.slice(Math.max(first, 0), whole.noFinalNewline ? undefined : last + 1)
      const start = found + Math.max(first, 0)
      const oldCount = (hunkLines: Hunk['lines']): number => hunkLines.filter((line) => line.kind !== '+').length
      bearings.after = start + oldCount(lines) - Math.max(first, 0)
      if (whole.start !== undefined && oldCount(whole.lines) > 0) bearings.drift = found - (whole.start - 1)
      return { hunk: { ...whole, lines }, start, number: index + 1 }
    } catch (error) {
      if (!(error instanceof PatchError)) throw error
      throw new PatchError(`Hunk ${index + 1} of ${path} does not apply: ${error.message}`)
    }
  })
  return placed.filter(({ hunk }) => hunk.lines.length > 0).sort((a, b) => a.start - b.start)
}

function encodingOf(bytes: Buffer, path: string): BufferEncoding {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf16le'
  if (bytes.includes(0)) throw new PatchError(`${path} is a binary file.`)
  return isUtf8(bytes) ? 'utf8' : 'latin1'
}

function splitLines(text: string): Line[] {
  if (text === '') return []
  return text.split(/(?<=\n)/).map((line) => {
    const ending = line.endsWith('\r\n') ? '\r\n' : line.endsWith('\n') ? '\n' : ''
    return { text: line.slice(0, line.length - ending.length), ending }
  })
}
