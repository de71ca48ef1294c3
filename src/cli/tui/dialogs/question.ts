import type { Key } from '../terminal/keys.js'
import type { Line } from '../text/line.js'
import { clip, wrap } from '../text/wrap.js'
import { type Dialog, isDismissal, type Panel, type Room } from './dialog.js'

export interface Choice<Answer> {
  label: string
  /** Typing the start of this selects it. */
  word: string
  answer: Answer
}

export interface QuestionOptions<Answer> {
  title: string
  remark?: string | undefined
  /** What is being asked about, in rows of at most this width, and a remark on it. */
  body(width: number): { rows: Line[]; warning?: string | undefined }
  /** The first is the refusal, and is where it starts. */
  choices: Choice<Answer>[]
  /** Whether nothing else can be chosen until every row has been on the screen. */
  mustRead?: boolean
  /** What Esc does. */
  escape: string
}

const MIN_WIDTH = 24

/** A title and answers that stay in place, around a body that scrolls. Only Enter answers. */
export class Question<Answer> implements Dialog {
  #body: { width: number; rows: Line[]; warning?: string | undefined } | undefined
  #top = 0
  #page = 1
  /** How many rows, from the first on and without a gap, have been shown. */
  #seen = 0
  #isRead = false
  #fits = false
  #selected = 0
  #typed = ''

  constructor(
    private readonly options: QuestionOptions<Answer>,
    private readonly close: (answer?: Answer) => void,
  ) {}

  view({ width, height }: Room, armed: boolean): Panel {
    const { title, remark, body, choices } = this.options
    if (this.#body?.width !== width) {
      this.#body = { width, ...body(width) }
      this.#top = this.#seen = 0
    }
    const { rows, warning } = this.#body
    const head = [
      ...wrap([[title, 'bold']], width),
      ...(remark ? [clip([[remark, 'dim']], width)] : []),
      ...(warning ? wrap([[warning, 'yellow']], width) : []),
    ]
    const spacer: Line[] = height >= 16 ? [[]] : []
    const free = height - head.length - choices.length - 1 - 2 * spacer.length
    const scrolls = rows.length > free
    this.#page = scrolls ? free - 1 : rows.length
    this.#fits = width >= MIN_WIDTH && (!scrolls || this.#page > 0)
    if (!this.#fits) {
      return { border: 'yellow', rows: wrap([['Enlarge the window to answer.']], width) }
    }

    this.#top = Math.max(0, Math.min(this.#top, rows.length - this.#page))
    const end = this.#top + this.#page
    if (this.#top <= this.#seen) this.#seen = Math.max(this.#seen, end)
    this.#isRead ||= this.#seen >= rows.length
    const place = `${end < rows.length ? '↓' : '↑'} Rows ${this.#top + 1}-${end} of ${rows.length}. PgDn and PgUp scroll.`
    const foot = [...choices.map(({ label }, at) => this.#choiceRow(label, at)), this.#hint()]
    return {
      border: 'yellow',
      rows: [
        ...[...head, ...spacer, ...rows.slice(this.#top, end)],
        ...(scrolls ? [clip([[place, 'yellow']], width)] : []),
        ...spacer,
        ...foot.map((row) => (armed ? clip(row, width) : [])),
      ],
    }
  }

  press(key: Key): void {
    const { choices } = this.options
    const move = { up: -1, left: -1, backtab: -1, down: 1, right: 1, tab: 1 }[key.name]
    const page = Math.max(1, this.#page - 1)
    const scroll =
      key.text === ' ' && !this.#typed ? page : { pageup: -page, pagedown: page, wheelup: -1, wheeldown: 1 }[key.name]
    if (isDismissal(key)) this.close()
    else if (!this.#fits) return
    else if (scroll) this.#top += scroll
    else if (move) {
      this.#selected = Math.max(0, Math.min(choices.length - 1, this.#selected + move))
      this.#typed = ''
    } else if (key.name === 'enter') {
      if (this.#mustReadOn) this.#top = this.#seen
      else this.close(choices[this.#selected]?.answer)
    } else if (key.name === 'text' || key.name === 'backspace') {
      // A sentence that is typed blind matches nothing, and so comes back to the refusal.
      this.#typed = key.text === undefined ? this.#typed.slice(0, -1) : this.#typed + key.text.toLowerCase()
      const matches = ({ word }: Choice<Answer>, at: number): boolean =>
        word.startsWith(this.#typed) || this.#typed === String(at + 1)
      this.#selected = Math.max(0, choices.findIndex(matches))
    }
  }

  get #mustReadOn(): boolean {
    return Boolean(this.options.mustRead) && !this.#isRead && this.#selected > 0
  }

  #choiceRow(label: string, at: number): Line {
    const text = `${at + 1}. ${label}`
    return at === this.#selected ? [[`❯ ${text}`, 'cyan', 'bold']] : [[`  ${text}`]]
  }

  #hint(): Line {
    if (this.#mustReadOn) return [['Read to the end first. Enter shows the next page.', 'yellow']]
    return [[`↑↓ choose · Enter confirms · Esc ${this.options.escape}`, 'dim']]
  }
}
