import { type Line, type Span, styled, widthOf } from '../text/line.js'
import { clip } from '../text/wrap.js'

export interface MenuItem {
  label: string
  mark?: Span
  detail?: string | undefined
}

/** The part of a list that has the selected item in it, in two columns. */
export function menuRows(items: MenuItem[], selected: number, width: number, height: number): Line[] {
  const first = Math.max(0, Math.min(selected - (height >> 1), items.length - height))
  const shown = items.slice(first, first + Math.max(1, height))
  const detailWidth = Math.max(0, ...shown.map(({ detail }) => (detail ? detail.length + 2 : 0)))
  const labelRoom = Math.max(width >> 1, width - 2 - detailWidth)
  const labels = shown.map(({ label, mark }) =>
    clip([...(mark ? [mark] : []), [label.slice(0, 1000).replace(/\s+/g, ' ')]], labelRoom),
  )
  const column = Math.max(0, ...labels.map(widthOf))
  return labels.map((label, at) => {
    const name: Line = first + at === selected ? styled([['❯ '], ...label], 'cyan', 'bold') : [['  '], ...label]
    const detail = shown[at]?.detail
    return detail ? clip([...name, [' '.repeat(column - widthOf(label) + 2)], [detail, 'dim']], width) : name
  })
}
