import { tryLock } from './state/database.js'
import type { BotState, Polling } from './state/state.js'

export interface BotStatus {
  running: boolean
  /** Null until the bot has reached Telegram once. */
  username: string | null
  /** `conflict` is another program that takes this bot's updates. */
  telegram: Polling['state'] | 'stopped'
  problem: string | null
  /** When it polls again, while it backs off. */
  retryAt: string | null
  /** The end of the longest wait that a 429 has asked for. */
  rateLimitedUntil: string | null
  /** Null until it has tried, which is after it has reached Telegram. */
  daemonConnected: boolean | null
  users: number
  /** Messages that ghosts have accepted and not yet answered. */
  awaitingReply: number
  undelivered: number
}

export function statusOf(state: BotState, now: number): BotStatus {
  // With patience, so that another look at the status does not pass for a bot.
  using lock = tryLock(state.home, 50)
  const polling = lock ? undefined : state.polling.get()
  const until = Math.max(0, ...state.waits.all())
  return {
    running: !lock,
    username: state.identity.get()?.username ?? null,
    telegram: polling?.state ?? (lock ? 'stopped' : 'connecting'),
    problem: polling?.problem ?? null,
    retryAt: polling?.retryAt ?? null,
    rateLimitedUntil: until > now ? new Date(until).toISOString() : null,
    daemonConnected: lock ? null : (state.hearsDaemon.get() ?? null),
    users: state.users.all().length,
    awaitingReply: state.awaited.all().length,
    undelivered: state.posts.countUndelivered(),
  }
}
