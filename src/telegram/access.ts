// The bot's token, and where it may go.
import { HutchError } from '../protocol/errors.js'
import type { Environment } from '../protocol/home.js'
import { Client } from '../sdk/client.js'
import type { BotState } from './state/state.js'

const TELEGRAM = 'https://api.telegram.org'

export interface Access {
  token: string
  apiRoot: string
}

export async function resolveAccess(state: BotState, env: Environment, flag: string | undefined): Promise<Access> {
  const apiRoot = chooseRoot(state, env, flag)
  const token = (env.TELEGRAM_BOT_TOKEN?.trim() || (await storedToken(env))).trim()
  if (/^\d+:[\w-]+$/.test(token)) return { token, apiRoot }
  throw new HutchError(
    'invalid_config',
    "The bot's token does not look like one.",
    'Copy it from @BotFather again. It has digits, a colon, and then letters and digits.',
  )
}

/** The flag's root is stored. A stored token goes only to the stored root, or else to Telegram's own. */
export function chooseRoot(state: BotState, env: Environment, flag: string | undefined): string {
  if (flag !== undefined) state.apiRoot.set(parseRoot(flag, '--api-root'))
  const stored = state.apiRoot.get() ?? TELEGRAM
  if (flag !== undefined || !env.TELEGRAM_API_ROOT?.trim()) return stored
  const named = parseRoot(env.TELEGRAM_API_ROOT, 'TELEGRAM_API_ROOT')
  if (named === stored || env.TELEGRAM_BOT_TOKEN?.trim()) return named
  throw new HutchError(
    'invalid_config',
    `A stored token is not sent to ${named}, which only TELEGRAM_API_ROOT names.`,
    'Store that root with "hutch bot --api-root URL", or set TELEGRAM_BOT_TOKEN too.',
  )
}

function parseRoot(text: string, source: string): string {
  const root = text.trim()
  if (/^https?:\/\/[^@/?#]+(\/[^?#:]*)?$/i.test(root) && URL.canParse(root))
    return new URL(root).href.replace(/\/+$/, '')
  throw new HutchError(
    'invalid_config',
    `${source} is not an http(s) URL with no login, query or token.`,
    `Write it as ${TELEGRAM}.`,
  )
}

/** It is this machine's, even if the ghosts are a remote daemon's. */
async function storedToken(env: Environment): Promise<string> {
  try {
    return (await Client.local(env).json<{ token: string }>('GET', '/bot/token')).token
  } catch (error) {
    if (HutchError.from(error).code !== 'key_missing') throw error
    throw new HutchError(
      'key_missing',
      'The bot has no token.',
      'Get one from @BotFather in Telegram. Store it with "hutch creds set telegram-bot-token", or set TELEGRAM_BOT_TOKEN.',
    )
  }
}
