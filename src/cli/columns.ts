import stringWidth from 'string-width'
import { visible } from '../protocol/plain-text.js'
import { paint, print, type Style } from './terminal.js'

const MIN_WIDTH = 38
const MAX_LINES = 200
const MAX_LINE_LENGTH = 2000
const GUTTER = ' │ '

/** Prints columns of sections side by side, as many as fit, with each section level across them. Long lines wrap. */
export function printColumns(columns: string[][][]): void {
  const total = process.stdout.columns || 160
  const abreast = Math.max(
    1,
    Math.min(columns.length, Math.floor((total + GUTTER.length) / (MIN_WIDTH + GUTTER.length))),
  )
  const width = Math.floor((total + GUTTER.length) / abreast) - GUTTER.length
  for (let first = 0; first < columns.length; first += abreast) {
    const group = columns.slice(first, first + abreast)
    for (const [index] of (group[0] ?? []).entries()) {
      const sections = group.map((column) => cellsOf(column[index] ?? [], width, index === 0))
      const height = Math.max(...sections.map(({ length }) => length))
      if (height > 0) print(group.map(() => (index === 0 ? '━' : '─').repeat(width)).join(index === 0 ? '━┯━' : '─┼─'))
      for (let row = 0; row < height; row++) {
        print(
          sections
            .map((cells) => cells[row] ?? ' '.repeat(width))
            .join(GUTTER)
            .trimEnd(),
        )
      }
    }
  }
}

function cellsOf(lines: string[], width: number, isHeading: boolean): string[] {
  const all = lines
    .join('\n')
    .trimEnd()
    .split('\n')
    .filter((line, index) => line || index > 0)
  const shown =
    all.length > MAX_LINES ? [...all.slice(0, MAX_LINES), `… and ${all.length - MAX_LINES} more lines`] : all
  return shown.flatMap((line) => {
    const style: Style | undefined = isHeading
      ? 'bold'
      : ({ '+': 'green', '-': 'red', '@': 'cyan' } as const)[line[0] ?? '']
    return wrap(visible(line).replaceAll('\t', '    '), width).map((text) =>
      style ? paint(style, text, process.stdout) : text,
    )
  })
}

/** Rows that each fill exactly `width` cells of a terminal, of which some characters take two. */
function wrap(text: string, width: number): string[] {
  const rows: string[] = []
  let [row, used] = ['', 0]
  for (const { segment } of new Intl.Segmenter().segment(
    text.length > MAX_LINE_LENGTH ? `${text.slice(0, MAX_LINE_LENGTH)}…` : text,
  )) {
    const cells = stringWidth(segment)
    if (used + cells > width) {
      rows.push(row + ' '.repeat(width - used))
      ;[row, used] = ['', 0]
    }
    row += segment
    used += cells
  }
  return [...rows, row + ' '.repeat(width - used)]
}
