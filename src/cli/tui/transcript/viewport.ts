import type { Line } from '../text/line.js'

export interface Items {
  count: number
  rowsOf(index: number): Line[]
}

interface Place {
  index: number
  row: number
}

/** A window on a list of any length. It asks for the rows of only those items that are in it, or at the end. */
export class Viewport {
  /** Undefined while it follows the end. */
  #top: Place | undefined
  #items: Items = { count: 0, rowsOf: () => [] }
  #height = 1
  #shown: number[] = []

  get atEnd(): boolean {
    return this.#top === undefined
  }

  /** The item on a row of what was last shown. */
  itemAt(row: number): number | undefined {
    return this.#shown[row]
  }

  show(items: Items, height: number): Line[] {
    this.#items = items
    this.#height = height
    const top = this.#top && this.#before(this.#top) ? this.#top : undefined
    this.#top = top
    const lines: Line[] = []
    this.#shown = []
    for (let { index, row } = top ?? this.#lastPage(); index < items.count && lines.length < height; index++, row = 0) {
      const rows = items.rowsOf(index)
      // An item may have shrunk under the window.
      const first = Math.min(row, Math.max(0, rows.length - 1))
      for (const line of rows.slice(first, first + height - lines.length)) {
        lines.push(line)
        this.#shown.push(index)
      }
    }
    return lines
  }

  scroll(rows: number): void {
    const place = this.#move(this.#top ?? this.#lastPage(), rows)
    this.#top = this.#before(place) ? place : undefined
  }

  page(direction: 1 | -1): void {
    this.scroll(direction * Math.max(1, this.#height - 2))
  }

  goTo(index: number | 'end'): void {
    this.#top = index === 'end' ? undefined : { index, row: 0 }
  }

  #lastPage(): Place {
    return this.#move({ index: this.#items.count, row: 0 }, -this.#height)
  }

  #before({ index, row }: Place): boolean {
    const last = this.#lastPage()
    return index < last.index || (index === last.index && row < last.row)
  }

  #move(from: Place, rows: number): Place {
    const { count, rowsOf } = this.#items
    let [index, row] = [from.index, from.row + rows]
    while (row < 0 && index > 0) row += rowsOf(--index).length
    while (index < count && row >= rowsOf(index).length) row -= rowsOf(index++).length
    return { index, row: Math.max(0, row) }
  }
}
