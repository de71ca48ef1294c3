import type { OpenAPIHono } from '@hono/zod-openapi'
import { HTTPException } from 'hono/http-exception'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { HutchError, httpStatusOf } from '../protocol/errors.js'
import type { Core } from './core.js'
import { type Env, reported, router } from './http.js'
import { type DaemonControl, daemonRoutes } from './routes/daemon.js'
import { sessionFileRoutes } from './routes/files.js'
import { sandboxRoutes } from './routes/sandboxes.js'
import { sessionRoutes } from './routes/sessions.js'

const MAX_JSON_BYTES = 32 * 1024 * 1024

export function createApp(core: Core, daemon: DaemonControl): OpenAPIHono<Env> {
  const app = router()
  app.use((c, next) => {
    const length = c.req.header('transfer-encoding') ? Infinity : Number(c.req.header('content-length') ?? 0)
    if (!c.req.header('content-type')?.includes('json') || length <= MAX_JSON_BYTES) return next()
    throw new HutchError(
      'limit_exceeded',
      'A JSON body must state its length, of 32 MiB at most.',
      'Send less at once.',
    )
  })
  for (const routes of [
    daemonRoutes(core, daemon),
    sandboxRoutes(core),
    sessionRoutes(core),
    sessionFileRoutes(core),
  ]) {
    app.route('/v1', routes)
  }
  app.notFound((c) => {
    throw new HutchError('not_found', `There is no route ${c.req.method} ${c.req.path}.`, 'Try "hutch stop" first.')
  })
  app.onError((thrown, c) => {
    const isMalformed = thrown instanceof HTTPException
    const error = isMalformed
      ? new HutchError('invalid_argument', thrown.message, 'Send valid JSON.')
      : reported(thrown)
    return c.json({ error }, httpStatusOf(error.code) as ContentfulStatusCode)
  })
  return app
}
