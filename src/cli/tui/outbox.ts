import { HutchError } from '../../protocol/errors.js'
import type { SendOptions } from '../../sdk/session-options.js'
import type { Action, Chat } from './chat.js'
import type { SlashCommand } from './commands/command.js'

/** Acts on what is sent, in order: a message that follows `/new` goes to the new session. */
export class Outbox<Own extends Chat = Chat> {
  #last = Promise.resolve()

  constructor(
    private readonly chat: Own,
    private readonly commands: SlashCommand<Own>[],
  ) {}

  /** Resolves when all that was sent so far has been dealt with. */
  get drained(): Promise<void> {
    return this.#last
  }

  submit(text: string, options: SendOptions = {}): void {
    this.chat.transcript.viewport.goTo('end')
    this.do(() => this.#handle(text, options))
  }

  /** Runs `action` after what was sent before it, and shows its failure. */
  do(action: Action): void {
    const { chat } = this
    this.#last = this.#last
      .then(() => (chat.around.ending.aborted ? undefined : action()))
      .catch((thrown) => {
        const error = chat.conversation.explain(thrown)
        if (error.code === 'cancelled') chat.transcript.warn(error.message)
        else chat.transcript.fail(error)
      })
      .finally(chat.around.redraw)
  }

  async #handle(text: string, options: SendOptions): Promise<void> {
    const { chat } = this
    const { conversation, composer, attachments } = chat
    // A path, as in "/etc/hosts is wrong", is no command.
    const [, name, argument = ''] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(text) ?? []
    if (name) return this.#command(name.toLowerCase(), argument)
    if (chat.runOwnCommand && /^!\s*\S/.test(text)) return chat.runOwnCommand(text.slice(1).trim())
    const giveBack = (): void => {
      if (composer.isEmpty) composer.set(text)
    }
    if (!text) {
      await conversation.proceed()
    } else if (conversation.isRunning) {
      if (attachments.length > 0) chat.hint = 'The attachments wait for a message that begins a turn.'
      await conversation.send(text, options).catch((error) => {
        giveBack()
        throw error
      })
    } else {
      chat.attachments = []
      await conversation.turn(text, attachments, () => {
        giveBack()
        chat.attachments.unshift(...attachments)
      })
    }
  }

  async #command(name: string, argument: string): Promise<void> {
    const command = this.commands.find((one) => one.name === name || one.alias === name)
    if (!command) throw new HutchError('invalid_argument', `There is no command /${name}.`, '/help lists them.')
    if (argument && !command.usage)
      throw new HutchError('invalid_argument', `/${name} takes no argument.`, 'Send it alone.')
    if (command.betweenTurns && this.chat.conversation.isRunning)
      throw new HutchError('busy', `/${name} works only between turns.`, 'Wait for this one, or press Esc.')
    await command.run(this.chat, argument)
  }
}
