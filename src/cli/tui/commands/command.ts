import type { Chat } from '../chat.js'

export interface SlashCommand<Own extends Chat = Chat> {
  name: string
  /** What the fingers of other programs' users type. */
  alias?: string
  usage?: string
  summary: string
  /** Whether it must wait for a running turn to end. */
  betweenTurns?: boolean
  /** What its argument could become. */
  complete?(typed: string, chat: Own): string[]
  run(chat: Own, argument: string): void | Promise<void>
}
