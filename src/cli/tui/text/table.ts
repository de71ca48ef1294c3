import { type Line, type Span, styled, widthOf } from './line.js'
import { wrap } from './wrap.js'

const MIN_COLUMN = 8
const GUTTER: Span = [' │ ', 'dim']

/** The widest columns give way first. A table that still does not fit becomes a record for each row. */
export function tableRows(header: Line[], body: Line[][], align: (string | null)[], width: number): Line[] {
  const all = [header.map((cell) => styled(cell, 'bold')), ...body]
  const natural = header.map((_, at) => all.reduce((most, row) => Math.max(most, widthOf(row[at] ?? [])), 1))
  const total = (cap: number): number => natural.reduce((sum, one) => sum + Math.min(one, cap) + 3, -3)
  let cap = width
  while (cap >= MIN_COLUMN && total(cap) > width) cap--
  if (cap < MIN_COLUMN) {
    return body.flatMap((row, index) => [
      ...(index > 0 ? [[]] : []),
      ...row.flatMap((cell, at) => wrap([...(all[0]?.[at] ?? []), [': '], ...cell], width)),
    ])
  }

  const widths = natural.map((one) => Math.min(one, cap))
  const [top = [], ...rest] = all.map((row) => {
    const cells = widths.map((cell, at) => wrap(row[at] ?? [], cell))
    return Array.from({ length: Math.max(...cells.map(({ length }) => length)) }, (_, y) =>
      widths.flatMap((cell, at) => [...(at > 0 ? [GUTTER] : []), ...pad(cells[at]?.[y] ?? [], cell, align[at])]),
    )
  })
  return [...top, [[widths.map((cell) => '─'.repeat(cell)).join('─┼─'), 'dim']], ...rest.flat()]
}

function pad(line: Line, width: number, align: string | null | undefined): Line {
  const spare = Math.max(0, width - widthOf(line))
  const left = align === 'right' ? spare : align === 'center' ? spare >> 1 : 0
  return [[' '.repeat(left)], ...line, [' '.repeat(spare - left)]]
}
