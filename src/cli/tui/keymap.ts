import { setTimeout as sleep } from 'node:timers/promises'
import type { Chat } from './chat.js'
import { picker } from './dialogs/picker.js'
import type { Outbox } from './outbox.js'
import type { Key } from './terminal/keys.js'

const WHEEL_ROWS = 3
const AGAIN = 'Press Ctrl-C again to leave.'

/** Gives each key to the dialog, to the chat as a whole, or to the message being written. */
export class Keymap {
  constructor(
    private readonly chat: Chat,
    private readonly outbox: Pick<Outbox, 'submit' | 'do'>,
  ) {}

  press(key: Key): void {
    const { chat } = this
    const { composer, dialogs, around } = chat
    const wasWarned = chat.hint === AGAIN
    chat.hint = undefined
    const own = chat.shortcut?.(key)
    if (own) this.outbox.do(own)
    else if (key.name === 'ctrl+l') around.screen.refresh()
    else if (key.name === 'ctrl+z') void this.#suspend()
    else if (dialogs.press(key)) return
    else if (key.name === 'ctrl+c') this.#interrupt(wasWarned)
    else if (!this.#pressGlobal(key) && composer.press(key)) this.outbox.submit(composer.take())
  }

  /** Returns whether the key meant something. */
  #pressGlobal({ name, row }: Key): boolean {
    const { composer, transcript, conversation, around } = this.chat
    const { viewport } = transcript
    const lastQueued = conversation.queued.findLast(({ origin }) => !origin)
    const mayQueue = conversation.isRunning && !composer.isEmpty && composer.suggestions.length === 0
    if (name === 'escape' || name === 'alt+escape') this.#escape()
    else if (name === 'ctrl+d' && composer.isEmpty) around.quit()
    else if (name === 'ctrl+o') transcript.toggleAll()
    else if (name === 'click') transcript.toggleAt(row ?? -1)
    else if (name === 'pageup' || name === 'pagedown') viewport.page(name === 'pageup' ? -1 : 1)
    else if (name === 'wheelup' || name === 'wheeldown') viewport.scroll(name === 'wheelup' ? -WHEEL_ROWS : WHEEL_ROWS)
    else if (name === 'ctrl+home' || name === 'ctrl+end') viewport.goTo(name === 'ctrl+home' ? 0 : 'end')
    else if (name === 'ctrl+r') void this.#searchHistory()
    else if (name === 'tab' && mayQueue) this.outbox.submit(composer.take(), { mode: 'queue' })
    else if (name === 'up' && composer.isEmpty && lastQueued) {
      composer.set(lastQueued.text)
      this.outbox.do(() => conversation.unqueue(lastQueued))
    } else return false
    return true
  }

  #escape(): void {
    const { chat } = this
    if (chat.composer.suggestions.length > 0) chat.composer.suggestions = []
    else if (chat.tasks.latest) chat.tasks.cancel()
    else if (!chat.transcript.viewport.atEnd) chat.transcript.viewport.goTo('end')
    else chat.attachments = []
  }

  #interrupt(wasWarned: boolean): void {
    const { chat } = this
    if (wasWarned) chat.around.quit()
    else if (chat.interrupt()) return
    else if (!chat.composer.isEmpty) chat.composer.take()
    else chat.hint = AGAIN
  }

  async #searchHistory(): Promise<void> {
    const { composer, dialogs } = this.chat
    const items = [...new Set(composer.history?.entries.toReversed())].map((text) => ({ label: text, value: text }))
    const chosen = await dialogs.open(picker('History', items))
    if (chosen) composer.set(chosen)
  }

  /** Stops the whole job, as the terminal would. With no job control the signal is ignored, and the chat comes back. */
  #suspend(): Promise<void> {
    return this.chat.onPlainTerminal(async () => {
      process.kill(0, 'SIGTSTP')
      await sleep(50)
    })
  }
}
