import type { Key } from '../terminal/keys.js'
import { graphemesOf, widthOf } from '../text/line.js'
import { clip } from '../text/wrap.js'
import { type MenuItem, menuRows } from '../view/menu.js'
import { type Dialog, isDismissal, type MakeDialog, type Panel, type Room } from './dialog.js'

export interface Item<Value> extends MenuItem {
  value: Value
  /** It starts on this one. */
  current?: boolean
}

const MAX_ROWS = 10

/** `items` is a function for a list that changes while it is open. */
export const picker =
  <Value>(title: string, items: Item<Value>[] | (() => Item<Value>[])): MakeDialog<Value> =>
  (close) =>
    new Picker(title, items, close)

/** A list that typing narrows. */
class Picker<Value> implements Dialog {
  #filter = ''
  #matches: Item<Value>[]
  #selected: number

  constructor(
    private readonly title: string,
    private readonly items: Item<Value>[] | (() => Item<Value>[]),
    private readonly close: (value?: Value) => void,
  ) {
    this.#matches = this.#matching()
    this.#selected = Math.max(
      0,
      this.#matches.findIndex(({ current }) => current),
    )
  }

  view({ width, height }: Room): Panel {
    if (typeof this.items === 'function') this.#update()
    const heading = clip([[`${this.title}: `, 'bold'], [this.#filter]], width - 1)
    const list = menuRows(this.#matches, this.#selected, width, Math.min(MAX_ROWS, height - 2))
    const place = this.#matches.length > 0 ? `${this.#selected + 1} of ${this.#matches.length}` : 'Nothing matches'
    const hint = clip([[`${place} · type to narrow · Enter chooses · Esc closes`, 'dim']], width)
    return { border: 'cyan', rows: [heading, ...list, hint], cursor: { x: widthOf(heading), y: 0 } }
  }

  press(key: Key): void {
    const moves = { up: -1, 'ctrl+p': -1, wheelup: -1, down: 1, 'ctrl+n': 1, 'ctrl+r': 1, tab: 1, wheeldown: 1 }
    const move = { ...moves, pageup: -MAX_ROWS, pagedown: MAX_ROWS }[key.name]
    const item = this.#matches[this.#selected]
    if (isDismissal(key)) this.close()
    else if (key.name === 'enter' && item) this.close(item.value)
    else if (move) this.#selected = Math.max(0, Math.min(this.#matches.length - 1, this.#selected + move))
    else if (key.name === 'backspace') this.#narrow(graphemesOf(this.#filter).slice(0, -1).join(''))
    else if (key.text) this.#narrow((this.#filter + key.text).slice(0, 200))
  }

  #narrow(filter: string): void {
    this.#filter = filter
    this.#matches = this.#matching()
    this.#selected = 0
  }

  /** The selection stays on its item, wherever that has moved. */
  #update(): void {
    const selected = this.#matches[this.#selected]?.value
    this.#matches = this.#matching()
    this.#selected = Math.max(
      0,
      this.#matches.findIndex(({ value }) => value === selected),
    )
  }

  #matching(): Item<Value>[] {
    const words = this.#filter.toLowerCase().split(/\s+/)
    return (typeof this.items === 'function' ? this.items() : this.items).filter(({ label, detail = '' }) =>
      words.every((word) => `${label} ${detail}`.toLowerCase().includes(word)),
    )
  }
}
