import type { OpenAPIHono } from '@hono/zod-openapi'
import type { Core } from '../../core.js'
import type { Env } from '../../http.js'
import { definitionRoutes } from './definitions.js'
import { historyRoutes } from './history.js'
import { responseRoutes } from './responses.js'
import { hostedSessionRoutes } from './sessions.js'
import { router } from './shared.js'
import { webhookRoutes } from './webhooks.js'

/** OpenAI has these beside its agents. Each would otherwise be taken for the id of one. */
const ABSENT = ['automations', 'environments', 'history_stores', 'memory_stores']

export function agentsApiRoutes(core: Core): OpenAPIHono<Env> {
  const app = router()
  for (const name of ABSENT) app.all(`/agents/${name}`, (c) => c.notFound())
  // Sessions first, for the same reason.
  for (const routes of [hostedSessionRoutes, historyRoutes, definitionRoutes, responseRoutes, webhookRoutes])
    app.route('/', routes(core))
  return app
}
