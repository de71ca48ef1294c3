// Who is calling, and what they may do.
import { setMaxListeners } from 'node:events'
import type { Writable } from 'node:stream'
import type { Context, MiddlewareHandler } from 'hono'
import { matchedRoutes } from 'hono/route'
import { onAbort } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import type { KeyInfo } from '../protocol/project-api.js'
import { type Liberty, WITHHELD_HEADER } from '../protocol/terms.js'
import type { Keys, StoredKey } from '../store/keys.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import type { Caller, Door, Env } from './http.js'

/** The Unix socket, which only the daemon's own user can open. A request that has a key is that key's here too. */
export const LOCAL_DOOR: Door = {
  needsKey: false,
  host: '127.0.0.1',
  allowsWeakIsolation: true,
  allowsClientUrls: true,
  reachesPrivateHosts: true,
}

/** A response, or the socket of an upgrade. */
export type Connection = Pick<Writable, 'once' | 'destroy'>

const KEY_HINT = 'Set HUTCH_API_KEY to one from "hutch keys create" on its host.'

const isCurrent = ({ expiresAt }: StoredKey): boolean => expiresAt === null || Date.parse(expiresAt) > Date.now()

export class Access {
  /** For each key that has been used, ends all that it has open. */
  readonly #revocations = new Map<string, AbortController>()

  constructor(private readonly keys: Keys) {}

  readonly identify: MiddlewareHandler<Env> = (c, next) => {
    const { outgoing } = c.env
    const door = narrowed(c.env.door, c.req.header(WITHHELD_HEADER))
    const authorization = c.req.header('authorization')
    const key = door.needsKey || authorization !== undefined ? this.#keyIn(authorization) : undefined
    if (key) requireScope(key, c)
    c.set('caller', key ? this.#holderOf(key, door, outgoing) : { ...door, project: LOCAL_PROJECT })
    return next()
  }

  /** For clients that have the key alone in a header of their own. */
  identifyBy(header: string, hint: string): MiddlewareHandler<Env> {
    return (c, next) => {
      const key = this.#check(c.req.header(header), hint)
      requireScope(key, c)
      c.set('caller', this.#holderOf(key, c.env.door, c.env.outgoing))
      return next()
    }
  }

  /** For one who has shown a token that was issued to this key. */
  admit(keyId: string, door: Door, connection: Connection): Caller {
    const key = this.keys.withId(keyId)
    if (key && isCurrent(key)) return this.#holderOf(key, door, connection)
    throw new HutchError('unauthorized', 'The key behind this token has been revoked, or has expired.', 'Use another.')
  }

  lasts(keyId: string): boolean {
    const key = this.keys.withId(keyId)
    return key !== undefined && isCurrent(key)
  }

  revoke(reference: string): KeyInfo {
    const info = this.keys.revoke(reference)
    this.#close(info.id)
    return info
  }

  /** Ends all that the keys have open whose time is up. It goes by the calendar. */
  expire(): void {
    for (const id of this.#revocations.size > 0 ? this.keys.expiredIds() : []) this.#close(id)
  }

  #close(id: string): void {
    this.#revocations.get(id)?.abort()
    this.#revocations.delete(id)
  }

  #keyIn(authorization = ''): StoredKey {
    return this.#check(/^Bearer +(\S+)$/i.exec(authorization)?.[1], KEY_HINT)
  }

  #check(key: string | undefined, hint: string): StoredKey {
    const info = key && this.keys.find(key)
    if (info && isCurrent(info)) return info
    const message = info
      ? `The key expired at ${info.expiresAt}.`
      : key
        ? 'The key is not valid, or has been revoked.'
        : 'This daemon needs a key.'
    throw new HutchError('unauthorized', message, hint)
  }

  #holderOf(info: StoredKey, door: Door, connection: Connection): Caller {
    const revocation = this.#revocations.get(info.id) ?? new AbortController()
    setMaxListeners(0, revocation.signal)
    this.#revocations.set(info.id, revocation)
    const link = onAbort(revocation.signal, () => connection.destroy())
    connection.once('close', () => link[Symbol.dispose]())
    return {
      ...door,
      project: info.project,
      ghostId: info.ghostId ?? undefined,
      key: { id: info.id, revoked: revocation.signal },
    }
  }
}

function narrowed(door: Door, withheld = ''): Door {
  const keeps = (liberty: Liberty): boolean => !withheld.includes(liberty)
  return {
    ...door,
    allowsWeakIsolation: door.allowsWeakIsolation && keeps('weak-isolation'),
    allowsClientUrls: door.allowsClientUrls && keeps('client-urls'),
    reachesPrivateHosts: door.reachesPrivateHosts && keeps('private-hosts'),
  }
}

/** Marks a route that a ghost's key may call, and that keeps to `caller.ghostId`. Every other route refuses such a key. */
export const forGhostKeys: MiddlewareHandler<Env> = (_, next) => next()

function requireScope({ ghost, readOnly }: StoredKey, c: Context<Env>): void {
  if (readOnly && !['GET', 'HEAD'].includes(c.req.method))
    throw new HutchError('permission_denied', 'This key may only read.', 'Ask for another.')
  if (ghost && !matchedRoutes(c).some(({ handler }) => handler === forGhostKeys))
    throw new HutchError(
      'permission_denied',
      `This key is for using the ghost ${ghost}, and nothing else.`,
      'Ask its owner.',
    )
}

/** A caller with a key is told no path of the host's. */
export const shownTo = <Info extends { folder: string | null }>(c: Context<Env>, info: Info): Info =>
  c.var.caller.key ? { ...info, folder: null } : info

/** For routes that manage the host. No key reaches them. */
export const ownerOnly: MiddlewareHandler<Env> = (c, next) => {
  if (!c.var.caller.key) return next()
  throw new HutchError('permission_denied', "Only the daemon's owner may do this.", "Run it on the daemon's host.")
}
