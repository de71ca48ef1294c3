import { type Key, KeyDecoder } from './keys.js'

export interface Size {
  columns: number
  rows: number
}

export interface Point {
  x: number
  y: number
}

/** The alternate screen, no wrapping, bracketed paste, and kitty's keys, which tell Shift-Enter from Enter. */
const ENTER = '\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[>1u'
const LEAVE = '\x1b[<u\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?1049l\x1b[?25h'
const MOUSE_ON = '\x1b[?1000h\x1b[?1006h'
const MOUSE_OFF = '\x1b[?1006l\x1b[?1000l'
const ESCAPE_MS = 40

export interface ScreenListeners {
  onKey(key: Key): void
  /** All of it must be drawn again. */
  onStale(): void
}

/** Owns the terminal between `enter` and `leave`. It writes only the rows that have changed, each at its own place. */
export class Screen {
  #active = false
  #mouse = true
  /** Undefined when what is on the terminal is not known. */
  #painted: string[] | undefined
  #cursor = ''
  #decoder = new KeyDecoder()
  #escapeTimer: NodeJS.Timeout | undefined

  constructor(
    private readonly input: NodeJS.ReadStream,
    private readonly output: NodeJS.WriteStream,
    private readonly listeners: ScreenListeners,
  ) {}

  get active(): boolean {
    return this.#active
  }

  get size(): Size {
    return { columns: this.output.columns || 80, rows: this.output.rows || 24 }
  }

  enter(): void {
    if (this.#active) return
    this.#active = true
    this.#decoder = new KeyDecoder()
    process.on('exit', this.leave)
    this.input.setRawMode(true).on('data', this.#read).resume()
    this.output.on('resize', this.refresh).write(ENTER + (this.#mouse ? MOUSE_ON : ''))
    // While something else had the terminal, it may have been resized without a word to this process.
    process.kill(process.pid, 'SIGWINCH')
    this.refresh()
  }

  readonly leave = (): void => {
    if (!this.#active) return
    this.#active = false
    clearTimeout(this.#escapeTimer)
    process.off('exit', this.leave)
    this.output.off('resize', this.refresh).write(MOUSE_OFF + LEAVE)
    this.input.off('data', this.#read).pause().setRawMode(false)
  }

  readonly refresh = (): void => {
    this.#painted = undefined
    this.listeners.onStale()
  }

  /** Returns whether the mouse is now ours, and no longer the terminal's to select text with. */
  toggleMouse(): boolean {
    this.#mouse = !this.#mouse
    this.output.write(this.#mouse ? MOUSE_ON : MOUSE_OFF)
    return this.#mouse
  }

  copy(text: string): void {
    this.output.write(`\x1b]52;c;${Buffer.from(text).toString('base64')}\x07`)
  }

  paint(rows: string[], cursor: Point | undefined): void {
    if (!this.#active) return
    let changes = ''
    for (let y = 0; y < this.size.rows; y++) {
      if (!this.#painted || rows[y] !== this.#painted[y]) changes += `\x1b[${y + 1};1H\x1b[2K${rows[y] ?? ''}`
    }
    const place = cursor ? `\x1b[${cursor.y + 1};${cursor.x + 1}H\x1b[?25h` : ''
    if (changes || place !== this.#cursor) this.output.write(`\x1b[?2026h\x1b[?25l${changes}${place}\x1b[?2026l`)
    this.#painted = rows
    this.#cursor = place
  }

  readonly #utf8 = new TextDecoder()

  readonly #read = (bytes: Buffer): void => {
    clearTimeout(this.#escapeTimer)
    this.#deliver(this.#decoder.push(this.#utf8.decode(bytes, { stream: true })))
    if (this.#decoder.undecided) this.#escapeTimer = setTimeout(() => this.#deliver(this.#decoder.settle()), ESCAPE_MS)
  }

  #deliver(keys: Key[]): void {
    for (const key of keys) if (this.#active && key.name) this.listeners.onKey(key)
  }
}
