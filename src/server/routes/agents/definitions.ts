import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import type { Context } from 'hono'
import { type SavedAgent, showSavedAgent } from '../../../agents/definitions.js'
import { mapPage } from '../../../agents/paging.js'
import { agentChangeSchema, agentRequestSchema, savedAgentSchema } from '../../../agents/shapes/agents.js'
import { deletedSchema, pagingSchema } from '../../../agents/shapes/fields.js'
import type { Core } from '../../core.js'
import { answersJson, type Env, jsonBody } from '../../http.js'
import { answersPage, deleted, params, router } from './shared.js'

export function definitionRoutes({ agents: { definitions } }: Core): OpenAPIHono<Env> {
  const app = router()
  const responses = answersJson('The agent.', savedAgentSchema)
  const agentOf = (c: Context<Env>): SavedAgent => definitions.find(c.req.param('id') ?? '', c.var.caller.project)

  app.openapi(
    createRoute({ method: 'post', path: '/agents', request: { body: jsonBody(agentRequestSchema) }, responses }),
    (c) => c.json(showSavedAgent(definitions.create(c.req.valid('json'), c.var.caller.project))),
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/agents',
      request: { query: pagingSchema },
      responses: answersPage(savedAgentSchema),
    }),
    (c) => c.json(mapPage(definitions.page(c.req.valid('query'), c.var.caller.project), showSavedAgent)),
  )

  app.openapi(createRoute({ method: 'get', path: '/agents/{id}', request: { params }, responses }), (c) =>
    c.json(showSavedAgent(agentOf(c))),
  )

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/agents/{id}', summary: 'Change the fields that the body names, for new sessions' },
      request: { params, body: jsonBody(agentChangeSchema) },
      responses,
    }),
    (c) => c.json(showSavedAgent(definitions.update(agentOf(c), c.req.valid('json')))),
  )

  app.openapi(
    createRoute({
      ...{ method: 'delete', path: '/agents/{id}', request: { params } },
      responses: answersJson('Its sessions stay.', deletedSchema('agent.deleted')),
    }),
    (c) => {
      const agent = agentOf(c)
      definitions.remove(agent)
      return c.json(deleted(agent.id, 'agent.deleted'))
    },
  )

  return app
}
