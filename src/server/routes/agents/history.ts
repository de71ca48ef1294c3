// What a hosted session has done: its turns, their items, and the files that they handed back.
import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import * as z from 'zod'
import { deletedSchema, idSchema, pagingSchema as query } from '../../../agents/shapes/fields.js'
import { artifactSchema, itemSchema, turnSchema } from '../../../agents/shapes/sessions.js'
import type { Core } from '../../core.js'
import { answersJson, type Env, rawBody } from '../../http.js'
import { answersPage, deleted, params, router, viewOf } from './shared.js'

export function historyRoutes(core: Core): OpenAPIHono<Env> {
  const app = router()
  const [ofTurn, ofArtifact] = [params.extend({ turnId: idSchema }), params.extend({ artifactId: idSchema })]
  const answersItems = answersPage(itemSchema)

  app.openapi(
    createRoute({
      method: 'get',
      path: '/agents/sessions/{id}/items',
      request: { params, query },
      responses: answersItems,
    }),
    (c) => c.json(viewOf(core, c).items(c.req.valid('query'))),
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/agents/sessions/{id}/turns', request: { params, query } },
      responses: answersPage(turnSchema),
    }),
    (c) => c.json(viewOf(core, c).turns(c.req.valid('query'))),
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/agents/sessions/{id}/turns/{turnId}', request: { params: ofTurn } },
      responses: answersJson('The turn.', turnSchema),
    }),
    (c) => {
      const view = viewOf(core, c)
      return c.json(view.showTurn(view.findTurn(c.req.valid('param').turnId)))
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/agents/sessions/{id}/turns/{turnId}/items', request: { params: ofTurn, query } },
      responses: answersItems,
    }),
    (c) => {
      const view = viewOf(core, c)
      return c.json(view.items(c.req.valid('query'), view.findTurn(c.req.valid('param').turnId)))
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/agents/sessions/{id}/artifacts', responses: answersPage(artifactSchema) },
      request: { params, query: query.extend({ environment_id: z.string().max(300).optional() }) },
    }),
    (c) => {
      const { environment_id: environmentId, ...paging } = c.req.valid('query')
      return c.json(viewOf(core, c).artifacts(paging, environmentId))
    },
  )

  const artifact = { path: '/agents/sessions/{id}/artifacts/{artifactId}', request: { params: ofArtifact } } as const

  app.openapi(
    createRoute({ method: 'get', ...artifact, responses: answersJson('The artifact.', artifactSchema) }),
    (c) => c.json(viewOf(core, c).artifact(c.req.valid('param').artifactId).info),
  )

  app.openapi(
    createRoute({
      ...{ method: 'delete', ...artifact },
      responses: answersJson("The sandbox's own file stays.", deletedSchema('agent.session.artifact.deleted')),
    }),
    (c) => {
      const { artifactId } = c.req.valid('param')
      viewOf(core, c).artifact(artifactId).remove()
      return c.json(deleted(artifactId, 'agent.session.artifact.deleted'))
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', ...artifact, path: `${artifact.path}/content` },
      responses: { 200: { description: 'Its bytes.', ...rawBody } },
    }),
    (c) =>
      // A guest wrote them, so no browser is to take them for a page.
      new Response(viewOf(core, c).artifact(c.req.valid('param').artifactId).read(), {
        headers: {
          'content-type': 'application/octet-stream',
          'content-disposition': 'attachment',
          'x-content-type-options': 'nosniff',
        },
      }) as never,
  )

  return app
}
