// Who is calling, and what they may do.
import { setMaxListeners } from 'node:events'
import type { MiddlewareHandler } from 'hono'
import { onAbort } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import type { KeyInfo } from '../protocol/project-api.js'
import type { Keys } from '../store/keys.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import type { Caller, Door, Env } from './http.js'

/** The Unix socket, which only the daemon's own user can open. */
export const LOCAL_DOOR: Door = {
  needsKey: false,
  host: '127.0.0.1',
  allowsWeakIsolation: true,
  allowsClientUrls: true,
  reachesPrivateHosts: true,
}

export class Access {
  /** For each key that has been used, ends all that it has open. */
  readonly #revocations = new Map<string, AbortController>()

  constructor(private readonly keys: Keys) {}

  readonly identify: MiddlewareHandler<Env> = (c, next) => {
    const { door, outgoing } = c.env
    const caller = door.needsKey
      ? this.#keyHolder(door, c.req.header('authorization'))
      : { ...door, project: LOCAL_PROJECT }
    const link = onAbort(caller.key?.revoked, () => outgoing.destroy())
    outgoing.once('close', () => link[Symbol.dispose]())
    c.set('caller', caller)
    return next()
  }

  revoke(reference: string): KeyInfo {
    const info = this.keys.revoke(reference)
    this.#revocations.get(info.id)?.abort()
    this.#revocations.delete(info.id)
    return info
  }

  #keyHolder(door: Door, authorization = ''): Caller {
    const [, key] = /^Bearer +(\S+)$/i.exec(authorization) ?? []
    const info = key && this.keys.find(key)
    if (!info) {
      const message = key ? 'The key is not valid, or has been revoked.' : 'This daemon needs a key.'
      throw new HutchError('unauthorized', message, 'Set HUTCH_API_KEY to one from "hutch keys create" on its host.')
    }
    const revocation = this.#revocations.get(info.id) ?? new AbortController()
    setMaxListeners(0, revocation.signal)
    this.#revocations.set(info.id, revocation)
    return { ...door, project: info.project, key: { id: info.id, revoked: revocation.signal } }
  }
}

/** For routes that manage the host. No key reaches them. */
export const ownerOnly: MiddlewareHandler<Env> = (c, next) => {
  if (!c.var.caller.key) return next()
  throw new HutchError('permission_denied', "Only the daemon's owner may do this.", "Run it on the daemon's host.")
}
