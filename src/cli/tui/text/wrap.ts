import { inline } from '../../../protocol/plain-text.js'
import { cellsOf, graphemesOf, type Line, type Span, type Style, splitLines } from './line.js'

/** Bounded, since finding graphemes takes time by the square of the length. */
const WORDS = / {1,200}|[^ ]{1,200}/gu

/** As it will be painted, so that it is measured rightly. */
const shown = (text: string): string => inline(text.replaceAll('\t', '    '))

/** Rows of at most `width` cells. Prose breaks between words, and `code` anywhere, keeping its spaces. */
export function wrap(spans: Line, width: number, mode: 'prose' | 'code' = 'prose'): Line[] {
  return splitLines(spans).flatMap((line) => wrapLine(line, Math.max(2, width), mode === 'prose'))
}

function wrapLine(line: Line, width: number, isProse: boolean): Line[] {
  const rows: Span[][] = [[]]
  let used = 0
  let gap: Span | undefined
  const put = (text: string, styles: Style[], cells: number): void => {
    if (used + cells > width) {
      rows.push([])
      used = 0
    }
    const row = rows.at(-1) ?? []
    const [before, ...was] = row.at(-1) ?? []
    if (before !== undefined && was.join() === styles.join()) row[row.length - 1] = [before + text, ...styles]
    else row.push([text, ...styles])
    used += cells
  }
  for (const [text, ...styles] of line) {
    for (const word of shown(text).match(WORDS) ?? []) {
      const cells = cellsOf(word)
      if (isProse && used > 0 && word.startsWith(' ')) {
        gap = [(gap?.[0] ?? '') + word, ...styles]
        continue
      }
      if (gap) {
        const [spaces, ...ofGap] = gap
        const fits = used + spaces.length + (cells > width ? 1 : cells) <= width
        if (fits) put(spaces, ofGap, spaces.length)
        else used = width
        gap = undefined
      }
      if (used + cells <= width || (isProse && cells <= width)) put(word, styles, cells)
      else for (const grapheme of graphemesOf(word)) put(grapheme, styles, cellsOf(grapheme))
    }
  }
  return rows
}

/** One row, which ends in `…` if anything was cut. */
export function clip(line: Line, width: number): Line {
  const short = line.map(([text, ...styles]): Span => [text.slice(0, width * 8).toWellFormed(), ...styles])
  const [whole = [], more] = wrap(short, width, 'code')
  return more ? [...(wrap(whole, width - 1, 'code')[0] ?? []), ['…', 'dim']] : whole
}
