import { deferred, onAbort } from '../../../protocol/deadline.js'
import type { Key } from '../terminal/keys.js'
import { type Dialog, isDismissal, type MakeDialog, type Panel, type Room } from './dialog.js'

/** A question waits until nothing has been typed for so long. */
export const QUIET_MS = 700
/** Once it is on the screen, keys that were on their way have so long to arrive. Each of them starts the wait again. */
export const GUARD_MS = 300

/** Decides which dialog has the keyboard, so that no key that was meant for something else answers a question. */
export class Dialogs {
  readonly #browsing: Dialog[] = []
  readonly #questions: Dialog[] = []
  #stage: 'waiting' | 'shown' | 'armed' = 'waiting'
  #typing: NodeJS.Timeout | undefined
  #guard: NodeJS.Timeout | undefined

  constructor(
    private readonly redraw: () => void,
    private readonly ending?: AbortSignal,
  ) {}

  get isOpen(): boolean {
    return this.#current !== undefined
  }

  get isWaiting(): boolean {
    return this.#questions.length > 0 && this.#stage === 'waiting'
  }

  get #current(): Dialog | undefined {
    return this.#stage === 'waiting' ? this.#browsing[0] : this.#questions[0]
  }

  /** For what the user has asked to see. */
  open<Answer>(make: MakeDialog<Answer>): Promise<Answer | undefined> {
    return this.#run(this.#browsing, make)
  }

  /** For what grants something. Questions come one at a time, and nothing covers them. */
  ask<Answer>(make: MakeDialog<Answer>, signal?: AbortSignal): Promise<Answer | undefined> {
    return this.#run(this.#questions, make, signal)
  }

  view(room: Room): Panel | undefined {
    return this.#current?.view(room, this.#stage !== 'shown')
  }

  /** A frame has reached the terminal. */
  painted(): void {
    if (this.#stage !== 'shown' || this.#guard) return
    // Input that is already there is read between a timer and an immediate, however late the timer is.
    const guard = setTimeout(() => setImmediate(() => this.#guard === guard && this.#enter('armed')), GUARD_MS)
    this.#guard = guard
  }

  /** The question has been out of sight. */
  disarm(): void {
    if (this.#stage !== 'waiting') this.#enter('shown')
  }

  /** Returns whether the key is spent. Text that is not belongs to the message being written. */
  press(key: Key): boolean {
    if (this.#stage === 'shown' && !isDismissal(key)) {
      this.#enter('shown')
      return key.text === undefined
    }
    const dialog = this.#current
    // An Enter ends the typing, and a quick question may follow it at once.
    if (this.#stage === 'waiting') this.#setTyping(key.name !== 'enter')
    else if (key.name === 'paste') return false
    dialog?.press(key)
    return dialog !== undefined
  }

  #setTyping(isTyping: boolean): void {
    clearTimeout(this.#typing)
    this.#typing = isTyping ? setTimeout(() => this.#setTyping(false), QUIET_MS).unref() : undefined
    // The key that ended the typing is dealt with first.
    if (!isTyping) queueMicrotask(() => this.#advance())
  }

  #advance(): void {
    if (this.isWaiting && !this.#typing) this.#enter('shown')
  }

  #enter(stage: 'waiting' | 'shown' | 'armed'): void {
    clearTimeout(this.#guard)
    this.#guard = undefined
    this.#stage = stage
    this.redraw()
  }

  async #run<Answer>(list: Dialog[], make: MakeDialog<Answer>, signal?: AbortSignal): Promise<Answer | undefined> {
    const { promise, resolve } = deferred<Answer | undefined>()
    const close = (answer?: Answer): void => {
      if (!list.includes(dialog)) return
      const wasAsked = this.#questions[0] === dialog
      list.splice(list.indexOf(dialog), 1)
      if (wasAsked) this.#enter('waiting')
      this.#advance()
      this.redraw()
      resolve(answer)
    }
    const dialog = make(close)
    list.push(dialog)
    using _unwanted = onAbort(signal, () => close())
    using _ended = onAbort(this.ending, () => close())
    this.#advance()
    this.redraw()
    return await promise
  }
}
