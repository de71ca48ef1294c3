import type { Key } from '../terminal/keys.js'
import type { Line } from '../text/line.js'
import { type PatchLine, patchRows } from '../text/patch.js'
import { clip, wrap } from '../text/wrap.js'
import { Viewport } from '../transcript/viewport.js'
import { type Dialog, isDismissal, type MakeDialog, type Panel, type Room } from './dialog.js'

export interface Document {
  title: string
  count: number
  rowsOf(index: number, width: number): Line[]
  /** The items at which a file begins. */
  files?: number[]
}

export const pager =
  (document: Document): MakeDialog<void> =>
  (close) =>
    new Pager(document, close)

export const textPager = (title: string, lines: Line[]): MakeDialog<void> =>
  pager({ title, count: lines.length, rowsOf: (index, width) => wrap(lines[index] ?? [], width) })

export const patchPager = (title: string, lines: PatchLine[]): MakeDialog<void> =>
  pager({
    title,
    count: lines.length,
    files: lines.flatMap(({ kind }, index) => (kind === 'file' ? [index] : [])),
    rowsOf: (index, width) => lines.slice(index, index + 1).flatMap((line) => patchRows(line, width)),
  })

/** Something long to read, with the keys of less. */
class Pager implements Dialog {
  readonly #viewport = new Viewport()
  #cache = { width: 0, rows: new Map<number, Line[]>() }

  constructor(
    private readonly document: Document,
    private readonly close: () => void,
  ) {
    this.#viewport.goTo(0)
  }

  view({ width, height }: Room): Panel {
    const { title, count, files = [] } = this.document
    if (this.#cache.width !== width) this.#cache = { width, rows: new Map() }
    const cached = this.#cache.rows
    const rowsOf = (index: number): Line[] => {
      const rows = cached.get(index) ?? this.document.rowsOf(index, width)
      cached.set(index, rows)
      return rows
    }
    const rows = this.#viewport.show({ count, rowsOf }, Math.max(1, height - 2))
    const last = this.#viewport.itemAt(rows.length - 1) ?? 0
    const place = this.#viewport.atEnd ? 'End' : `${Math.floor((100 * last) / count)}%`
    const hint = `${place} · ↑↓ PgUp PgDn scroll${files.length > 1 ? ' · n, p next and previous file' : ''} · Esc closes`
    return { border: 'cyan', rows: [clip([[title, 'bold']], width), ...rows, clip([[hint, 'dim']], width)] }
  }

  press(key: Key): void {
    const viewport = this.#viewport
    const { files = [] } = this.document
    for (const name of key.name === 'text' ? (key.text ?? '') : [key.name]) {
      const top = viewport.itemAt(0) ?? 0
      const rows = { up: -1, k: -1, down: 1, j: 1, wheelup: -3, wheeldown: 3 }[name]
      if (isDismissal(key) || name === 'q' || name === 'enter') this.close()
      else if (rows) viewport.scroll(rows)
      else if (name === 'pagedown' || name === ' ') viewport.page(1)
      else if (name === 'pageup' || name === 'b') viewport.page(-1)
      else if (name === 'home' || name === 'g') viewport.goTo(0)
      else if (name === 'end' || name === 'G') viewport.goTo('end')
      else if (name === 'n') viewport.goTo(files.find((index) => index > top) ?? 'end')
      else if (name === 'p') viewport.goTo(files.findLast((index) => index < top) ?? 0)
    }
  }
}
