// What E2B serves from inside a sandbox. Here the host serves it, so that nothing in the guest holds a token.
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { Hono } from 'hono'
import { cors } from 'hono/cors'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { PROBE_HEADER } from '../../../protocol/cluster-api.js'
import { HutchError } from '../../../protocol/errors.js'
import { reported } from '../../http.js'
import type { Adapter } from '../adapter.js'
import { addressOf } from '../address.js'
import { envdStatusOf, rpcErrorOf, textOf, unsupported } from '../failures.js'
import type { Pass } from '../passes.js'
import { contentRoutes } from './contents.js'
import { filesystemRoutes } from './filesystem.js'
import { interpreterRoutes } from './interpreter.js'
import { processRoutes } from './processes.js'
import { ending, STREAM_TYPE } from './rpc.js'
import { enter, type Inside, type Visit } from './visit.js'
import { watchRoutes } from './watching.js'

const isRpc = (path: string): boolean => /^\/\w+\.\w+\//.test(path)

function passOf(adapter: Adapter, c: Visit): Pass {
  const { passes } = adapter
  const { signature, signature_expiration: expiration, path = '', username = '' } = c.req.query()
  if (signature && c.req.path === '/files') {
    const parts = [path, c.req.method === 'POST' ? 'write' : 'read', username] as const
    return passes.bySignature({ signature, expiration, parts: [...parts] })
  }
  const id = addressOf(c.env.incoming, adapter)?.id
  if (id === undefined) throw new HutchError('unauthorized', 'The request names no sandbox.', 'Use a signed URL.')
  // That is the only token that clients send there.
  return c.req.path.startsWith('/contexts')
    ? passes.byToken(id, 'traffic', c.req.header('e2b-traffic-access-token'))
    : passes.byToken(id, 'access', c.req.header('x-access-token'))
}

export function envdApp(adapter: Adapter): Hono<Inside> {
  const app = new Hono<Inside>()

  // A page of any origin may use a signed URL. No cookie counts here.
  app.on(['OPTIONS', 'POST'], '/files', cors())
  app.use(async (c, next) => {
    const { sandbox, keyId } = passOf(adapter, c)
    if (c.req.header(PROBE_HEADER)) return c.body(null, 204)
    c.set('caller', adapter.access.admit(keyId, c.env.door, c.env.outgoing))
    // To ask whether it runs must not wake it.
    c.set('sandbox', await enter(adapter, sandbox, c.var.caller, { wakes: c.req.path !== '/health' }))
    return next()
  })
  app.get('/health', (c) => c.body(null, 204))
  for (const routes of [processRoutes, filesystemRoutes, watchRoutes, contentRoutes, interpreterRoutes])
    app.route('/', routes())
  app.all('*', (c) => {
    throw unsupported(`${c.req.method} ${c.req.path.slice(0, 200)}`, 'docs/migrate-from-e2b.md lists what it does.')
  })

  app.onError((thrown, c) => {
    const { outgoing } = c.env
    const error = outgoing.closed ? HutchError.from(thrown) : reported(thrown)
    const status = envdStatusOf(error) as ContentfulStatusCode
    if (outgoing.headersSent) {
      // A client then asks whether the sandbox runs, and words its error by the answer.
      outgoing.destroy()
      return RESPONSE_ALREADY_SENT
    }
    if (status === 502 || !isRpc(c.req.path)) return c.json({ code: status, message: textOf(error) }, status)
    if (c.req.header('content-type') !== STREAM_TYPE) return c.json(rpcErrorOf(error), status)
    return c.body(new Uint8Array(ending(error)), 200, { 'content-type': STREAM_TYPE })
  })
  return app
}
