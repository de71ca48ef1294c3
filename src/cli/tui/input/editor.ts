import { inline } from '../../../protocol/plain-text.js'
import type { Point } from '../terminal/screen.js'
import { cellsOf, graphemesOf } from '../text/line.js'

/** No grapheme that anyone types is longer. */
const REACH = 64
const MAX_UNDO = 200

interface Row {
  start: number
  text: string
}

/** As a character is drawn. */
const drawn = (text: string): string => inline(text.replaceAll('\t', '  '))

/** A text of several lines with a cursor, and the keys of readline. */
export class Editor {
  text = ''
  /** An offset in `text`, always between graphemes. */
  cursor = 0
  #killed = ''
  #undo: [text: string, cursor: number][] = []
  #width = 80

  set(text: string, cursor = text.length): void {
    this.replace(0, this.text.length, text)
    this.cursor = cursor
  }

  insert(text: string): void {
    const continuesWord = /^\w$/.test(text) && /\w/.test(this.text.charAt(this.cursor - 1))
    this.replace(this.cursor, this.cursor, text)
    if (continuesWord && this.#undo.length > 1) this.#undo.pop()
  }

  replace(from: number, to: number, text: string): void {
    this.#undo.push([this.text, this.cursor])
    if (this.#undo.length > MAX_UNDO) this.#undo.shift()
    this.text = this.text.slice(0, from) + text + this.text.slice(to)
    this.cursor = from + text.length
  }

  /** Returns whether the key did anything here. Up on the first row and Down on the last do not. */
  press(name: string): boolean {
    const { text, cursor } = this
    const [before, after] = [text.slice(0, cursor), text.slice(cursor)]
    const previous = cursor - (graphemesOf(before.slice(-REACH)).at(-1)?.length ?? 0)
    const next = cursor + (graphemesOf(after.slice(0, REACH))[0]?.length ?? 0)
    const lineStart = before.lastIndexOf('\n') + 1
    const lineEnd = cursor + `${after}\n`.indexOf('\n')
    const back = (pattern: RegExp): number => cursor - (pattern.exec(before.slice(-500))?.[0].length ?? 0)
    const wordStart = (): number => back(/[\p{L}\p{M}\p{N}_]*[^\p{L}\p{M}\p{N}_]*$/u)
    const wordEnd = (): number => cursor + (/^[^\p{L}\p{M}\p{N}_]*[\p{L}\p{M}\p{N}_]*/u.exec(after)?.[0].length ?? 0)
    const go = (to: number): void => {
      this.cursor = to
    }
    const kill = (from: number, to: number): void => {
      this.#killed = text.slice(from, to) || this.#killed
      this.replace(from, to, '')
    }
    const bindings: [string[], () => void][] = [
      [['left', 'ctrl+b'], () => go(previous)],
      [['right', 'ctrl+f'], () => go(next)],
      [['alt+left', 'ctrl+left', 'alt+b'], () => go(wordStart())],
      [['alt+right', 'ctrl+right', 'alt+f'], () => go(wordEnd())],
      [['home', 'ctrl+a'], () => go(lineStart)],
      [['end', 'ctrl+e'], () => go(lineEnd)],
      [['backspace', 'shift+backspace', 'ctrl+h'], () => this.replace(previous, cursor, '')],
      [['delete', 'ctrl+d'], () => this.replace(cursor, next, '')],
      [['ctrl+w'], () => kill(back(/\S*\s*$/), cursor)],
      [['alt+backspace', 'ctrl+backspace'], () => kill(wordStart(), cursor)],
      [['alt+d', 'ctrl+delete'], () => kill(cursor, wordEnd())],
      [['ctrl+u'], () => kill(lineStart === cursor ? previous : lineStart, cursor)],
      [['ctrl+k'], () => kill(cursor, lineEnd === cursor ? next : lineEnd)],
      [['ctrl+y'], () => this.insert(this.#killed)],
      [['ctrl+_', 'ctrl+-', 'ctrl+/'], () => this.#takeBack()],
      [['ctrl+j', 'alt+enter', 'shift+enter'], () => this.insert('\n')],
    ]
    if (name === 'up' || name === 'ctrl+p') return this.#moveRow(-1)
    if (name === 'down' || name === 'ctrl+n') return this.#moveRow(1)
    const action = bindings.find(([names]) => names.includes(name))?.[1]
    action?.()
    return action !== undefined
  }

  /** Its rows at this width, with a cell to spare for the cursor. */
  view(width: number): { rows: string[]; cursor: Point } {
    this.#width = width
    const rows = this.#rows()
    return { rows: rows.map(({ text }) => drawn(text)), cursor: this.#pointIn(rows) }
  }

  #takeBack(): void {
    ;[this.text, this.cursor] = this.#undo.pop() ?? [this.text, this.cursor]
  }

  #pointIn(rows: Row[]): Point {
    const y = rows.findLastIndex(({ start }) => start <= this.cursor)
    return { x: cellsOf(drawn(this.text.slice(rows[y]?.start, this.cursor))), y }
  }

  #moveRow(by: number): boolean {
    const rows = this.#rows()
    const { x, y } = this.#pointIn(rows)
    const row = rows[y + by]
    if (!row) return false
    const limit = (rows[y + by + 1]?.start ?? Infinity) - 1
    let cells = 0
    this.cursor = row.start
    for (const grapheme of graphemesOf(row.text)) {
      cells += cellsOf(drawn(grapheme))
      if (cells > x || this.cursor + grapheme.length > limit) break
      this.cursor += grapheme.length
    }
    return true
  }

  #rows(): Row[] {
    const room = Math.max(2, this.#width - 1)
    let row: Row = { start: 0, text: '' }
    const rows = [row]
    let used = 0
    const begin = (skipped: number): void => {
      row = { start: row.start + row.text.length + skipped, text: '' }
      rows.push(row)
      used = 0
    }
    for (const word of this.text.match(/\n|[^ \n]{1,200} ?| /gu) ?? []) {
      if (word === '\n') {
        begin(1)
        continue
      }
      for (const piece of cellsOf(drawn(word)) > room ? graphemesOf(word) : [word]) {
        const cells = cellsOf(drawn(piece))
        if (used > 0 && used + cells > room) begin(0)
        row.text += piece
        used += cells
      }
    }
    return rows
  }
}
