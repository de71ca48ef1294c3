import type { GhostOptions } from '../sdk/ghost/link.js'
import type { BotState } from './state/state.js'
import type { Telegram } from './telegram.js'

/** What every part of a running bot works with. */
export interface Context {
  state: BotState
  telegram: Telegram
  /** How the SDK reaches the daemon. */
  daemon: GhostOptions
  /** Aborts when the bot is stopping. */
  signal: AbortSignal
  /** For the owner. No message's text goes here. */
  log(line: string): void
  /** Stops the bot, for an error that it cannot go on from. */
  fail(error: unknown): void
}
