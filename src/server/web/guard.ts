// What keeps other sites' pages, a sandbox's among them, away from the daemon.
import type { Context, MiddlewareHandler } from 'hono'
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import type { Env } from '../http.js'

/** The host in the browser's address bar. A page cannot set either header on a request to another origin. */
export const hostOf = (c: Context<Env>): string =>
  (c.req.header('x-forwarded-host') ?? c.req.header('host') ?? '').replace(/,.*/, '').toLowerCase()

export const refuseOtherSites: MiddlewareHandler<Env> = (c, next) => {
  const { origin, host = '' } = c.req.header()
  // A name that somebody has pointed at loopback would make their page the same origin as the daemon.
  if (c.env.door.browsers?.isOwnHost(host.toLowerCase()) === false) {
    const hint = 'For a proxy, run "hutch web --url" with its address.'
    throw new HutchError('permission_denied', `The app is not served as ${inline(host)}.`, hint)
  }
  if (origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === hostOf(c))) {
    const hint = 'Call it from a program or from its own app. A proxy must pass the Host header on.'
    throw new HutchError('permission_denied', `A page of ${inline(origin)} may not call this daemon.`, hint)
  }
  return next()
}
