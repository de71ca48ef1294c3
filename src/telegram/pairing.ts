// Who gets an answer.
import { createHash, randomInt } from 'node:crypto'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { BotState, PairedUser } from './state/state.js'

/** Without the letters and digits that pass for each other. */
const ALPHABET = '23456789ABCDEFGHJKLMNPQRSTUVWXYZ'
const LIFETIME_MS = 600_000

/** There are two limits, so that one stranger cannot spoil the code. */
const MAX_GUESSES = { each: 5, all: 100 }

const hashOf = (code: string): string =>
  createHash('sha256').update(code.toUpperCase().replace(/[\s-]/g, '')).digest('hex')

/** It takes the place of any earlier code. */
export function newCode(state: BotState, now: number): { code: string; expiresAt: string } {
  const group = (): string => Array.from({ length: 4 }, () => ALPHABET[randomInt(ALPHABET.length)]).join('')
  const code = [group(), group(), group()].join('-')
  const expiresAt = new Date(now + LIFETIME_MS).toISOString()
  state.code.set({ hash: hashOf(code), expiresAt, guessers: [] })
  return { code, expiresAt }
}

/** Pairs the user if the guess is the code, which is then spent. */
export function redeem(
  state: BotState,
  guess: string,
  user: Pick<PairedUser, 'id' | 'name' | 'username'>,
  now: number,
): boolean {
  return state.atomically(() => {
    const code = state.code.get()
    if (!code || Date.parse(code.expiresAt) <= now || code.guessers.length >= MAX_GUESSES.all) return false
    if (code.guessers.filter((id) => id === user.id).length >= MAX_GUESSES.each) return false
    if (hashOf(guess) !== code.hash) {
      state.code.set({ ...code, guessers: [...code.guessers, user.id] })
      return false
    }
    state.code.clear()
    state.users.set(
      user.id,
      state.users.get(user.id) ?? { ...user, pairedAt: new Date(now).toISOString(), ghost: null },
    )
    return true
  })
}

/** By id or username. What was still to be delivered to them is dropped. */
export function unpair(state: BotState, who: string): PairedUser {
  const wanted = who.trim().replace(/^@/, '').toLowerCase()
  return state.atomically(() => {
    const user = state.users.all().find(({ id, username }) => [`${id}`, username?.toLowerCase()].includes(wanted))
    if (!user) throw new HutchError('not_found', `"${inline(who)}" is not paired.`, '"hutch bot users" shows who is.')
    state.users.delete(user.id)
    state.posts.dropChat(user.id)
    state.waits.delete(user.id)
    return user
  })
}
