// E2B's API about sandboxes and templates.
import { Hono } from 'hono'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { HutchError } from '../../../protocol/errors.js'
import { type Env, reported } from '../../http.js'
import type { Adapter } from '../adapter.js'
import { buildRoutes, uploadRoutes } from '../builds/routes.js'
import { Uploads } from '../builds/uploads.js'
import { controlStatusOf, textOf, unsupported } from '../failures.js'
import { copyRoutes } from './copies.js'
import { creationRoutes } from './creation.js'
import { lifecycleRoutes } from './lifecycle.js'
import { listingRoutes } from './listing.js'
import { metricRoutes } from './metrics.js'
import { templateRoutes } from './templates.js'

export function controlApp(adapter: Adapter): Hono<Env> {
  const app = new Hono<Env>()
  const uploads = new Uploads(adapter.home)

  app.route('/', uploadRoutes(adapter, uploads))
  app.use(adapter.access.identifyBy('x-api-key', 'Set E2B_API_KEY to one from "hutch e2b env" on its host.'))
  for (const routes of [creationRoutes, listingRoutes, lifecycleRoutes, metricRoutes, copyRoutes, templateRoutes])
    app.route('/', routes(adapter))
  app.route('/', buildRoutes(adapter, uploads))
  app.all('/volumes/*', () => Promise.reject(unsupported('volumes', 'Keep files in a paused sandbox or a snapshot.')))
  app.all('/secrets/*', () =>
    Promise.reject(unsupported('stored secrets', 'Give the value in a header of network.rules.')),
  )
  app.all('*', (c) => {
    throw unsupported(`${c.req.method} ${c.req.path.slice(0, 200)}`, 'docs/migrate-from-e2b.md lists what it does.')
  })

  app.onError((thrown, c) => {
    const error = c.env.outgoing.closed ? HutchError.from(thrown) : reported(thrown)
    const code = controlStatusOf(error) as ContentfulStatusCode
    // A client would otherwise repeat a request that can only fail again.
    return c.json({ code, message: textOf(error) }, code, { 'should-retry': `${error.code === 'host_full'}` })
  })
  return app
}
