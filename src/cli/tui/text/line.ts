// Styled text. It becomes control sequences in `paint` and nowhere else.
import stringWidth from 'string-width'
import { inline } from '../../../protocol/plain-text.js'

const CODES = {
  ...{ bold: [1, 22], dim: [2, 22], italic: [3, 23], underline: [4, 24], inverse: [7, 27], strike: [9, 29] },
  ...{ red: [31, 39], green: [32, 39], yellow: [33, 39], blue: [34, 39], magenta: [35, 39], cyan: [36, 39] },
}

export type Style = keyof typeof CODES
export type Span = readonly [text: string, ...styles: Style[]]
export type Line = readonly Span[]

const ASCII = /^[ -~]*$/
const segmenter = new Intl.Segmenter()

/** Measuring a grapheme takes tens of microseconds, and a language has few. */
const measured = new Map<string, number>()

function measure(grapheme: string): number {
  if (measured.size > 20_000) measured.clear()
  const cells = measured.get(grapheme) ?? stringWidth(grapheme)
  measured.set(grapheme, cells)
  return cells
}

export const cellsOf = (text: string): number =>
  ASCII.test(text) ? text.length : (measured.get(text) ?? graphemesOf(text).reduce((sum, one) => sum + measure(one), 0))
export const widthOf = (line: Line): number => line.reduce((sum, [text]) => sum + cellsOf(text), 0)
export const textOf = (line: Line): string => line.map(([text]) => text).join('')

export const graphemesOf = (text: string): string[] =>
  ASCII.test(text) ? [...text] : Array.from(segmenter.segment(text), ({ segment }) => segment)

export const styled = (line: Line, ...more: Style[]): Line =>
  line.map(([text, ...styles]) => [text, ...more, ...styles])

/** Puts `first` before the first line, and `rest`, or as much space, before the others. */
export function indent(lines: Line[], first: Span, rest: Span = [' '.repeat(cellsOf(first[0]))]): Line[] {
  return lines.map((line, at) => [at === 0 ? first : rest, ...line])
}

/** Cuts at each line feed. */
export function splitLines(spans: Line): Line[] {
  const lines: Span[][] = [[]]
  for (const [text, ...styles] of spans) {
    for (const [at, part] of text.split('\n').entries()) {
      if (at > 0) lines.push([])
      if (part) lines.at(-1)?.push([part, ...styles])
    }
  }
  return lines
}

/** Whatever a caller has let through, no control character in the text reaches the terminal. */
export function paint(line: Line, colour: boolean): string {
  const paintSpan = ([text, ...styles]: Span): string =>
    (colour ? styles : []).reduceRight(
      (inner, style) => `\x1b[${CODES[style][0]}m${inner}\x1b[${CODES[style][1]}m`,
      inline(text),
    )
  return line.map(paintSpan).join('')
}
