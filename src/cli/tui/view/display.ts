import type { Chat } from '../chat.js'
import type { Screen } from '../terminal/screen.js'
import { frameOf, SPINNER_MS } from './frame.js'
import { Renderer } from './renderer.js'

/** The least pause between the frames of a stream. A key waits for none. */
const FRAME_MS = 30

/** Draws when something has changed, and never otherwise. */
export class Display implements Disposable {
  readonly #renderer = new Renderer()
  readonly #colour = !process.env.NO_COLOR
  #soon: NodeJS.Timeout | undefined
  #now: NodeJS.Immediate | undefined
  #spinner: NodeJS.Timeout | undefined

  constructor(
    private readonly chat: Chat,
    private readonly screen: Screen,
  ) {}

  drawSoon(): void {
    this.#soon ??= setTimeout(() => this.#draw(), FRAME_MS)
  }

  drawNow(): void {
    this.#now ??= setImmediate(() => this.#draw())
  }

  [Symbol.dispose](): void {
    this.#stopTimers()
    this.#renderer[Symbol.dispose]()
  }

  #draw(): void {
    const { chat, screen } = this
    this.#stopTimers()
    if (!screen.active) return
    const frame = frameOf(chat, screen.size, this.#colour)
    screen.paint(this.#renderer.rows(frame), frame.cursor)
    chat.dialogs.painted()
    if (chat.tasks.latest && !chat.dialogs.isOpen) this.#spinner = setTimeout(() => this.#draw(), SPINNER_MS)
  }

  #stopTimers(): void {
    clearTimeout(this.#soon)
    clearTimeout(this.#spinner)
    clearImmediate(this.#now)
    this.#soon = this.#now = this.#spinner = undefined
  }
}
