import type { Chat } from '../chat.js'

export interface SlashCommand {
  name: string
  usage?: string
  summary: string
  /** Whether it must wait for a running turn to end. */
  betweenTurns?: boolean
  /** What its argument could become. */
  complete?(typed: string, chat: Chat): string[]
  run(chat: Chat, argument: string): void | Promise<void>
}
