import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import type { Context } from 'hono'
import * as z from 'zod'
import { mapPage } from '../../../agents/paging.js'
import { deletedSchema, pagingSchema } from '../../../agents/shapes/fields.js'
import { EVENT_TYPES, endpointRequestSchema, endpointSchema, eventTypeSchema } from '../../../agents/shapes/webhooks.js'
import { type Endpoint, showEndpoint } from '../../../agents/webhooks/endpoints.js'
import type { Core } from '../../core.js'
import { answersJson, clientSignal, type Env, jsonBody, optionalBody } from '../../http.js'
import { answersPage, deleted, params, router } from './shared.js'

export function webhookRoutes({ agents: { endpoints, deliveries } }: Core): OpenAPIHono<Env> {
  const app = router()
  const responses = answersJson('The endpoint.', endpointSchema)
  const answersSecret = answersJson(
    'Its secret is shown this once.',
    endpointSchema.extend({ signing_secret: z.string() }),
  )
  const endpointOf = (c: Context<Env>): Endpoint => endpoints.find(c.req.param('id') ?? '', c.var.caller.project)
  const withSecret = (endpoint: Endpoint) => ({ ...showEndpoint(endpoint), signing_secret: endpoint.secret })

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/webhook_endpoints', request: { body: jsonBody(endpointRequestSchema) } },
      responses: answersSecret,
    }),
    async (c) => c.json(withSecret(await endpoints.create(c.req.valid('json'), c.var.caller))),
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/webhook_endpoints', request: { query: pagingSchema } },
      responses: answersPage(endpointSchema),
    }),
    (c) => c.json(mapPage(endpoints.page(c.req.valid('query'), c.var.caller.project), showEndpoint)),
  )

  app.openapi(createRoute({ method: 'get', path: '/webhook_endpoints/{id}', request: { params }, responses }), (c) =>
    c.json(showEndpoint(endpointOf(c))),
  )

  app.openapi(
    createRoute({
      ...{
        method: 'post',
        path: '/webhook_endpoints/{id}',
        summary: 'Change the fields that the body names',
        responses,
      },
      request: { params, body: jsonBody(endpointRequestSchema.partial()) },
    }),
    async (c) => c.json(showEndpoint(await endpoints.update(endpointOf(c), c.req.valid('json'), c.var.caller))),
  )

  app.openapi(
    createRoute({
      ...{ method: 'delete', path: '/webhook_endpoints/{id}', request: { params } },
      responses: answersJson('Its waiting events go with it.', deletedSchema('webhook_endpoint.deleted')),
    }),
    (c) => {
      const { id } = endpointOf(c)
      endpoints.all.remove(id)
      return c.json(deleted(id, 'webhook_endpoint.deleted'))
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/webhook_endpoints/{id}/rotate_secret', responses: answersSecret },
      request: {
        params,
        body: optionalBody(z.strictObject({ keep_old_secret_active_for_24_hours: z.boolean().optional() })),
      },
    }),
    (c) => {
      const keepsOld = c.req.valid('json').keep_old_secret_active_for_24_hours ?? false
      return c.json(withSecret(endpoints.rotate(endpointOf(c), keepsOld)))
    },
  )

  const resultSchema = z.object({
    ...{ object: z.literal('webhook_endpoint.test'), webhook_endpoint_id: z.string(), event_type: eventTypeSchema },
    ...{ success: z.literal(true), status_code: z.number() },
  })

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/webhook_endpoints/{id}/test', summary: 'Send it a sample event, once' },
      request: { params, body: jsonBody(z.strictObject({ event_type: eventTypeSchema })) },
      responses: answersJson('It has answered.', resultSchema),
    }),
    async (c) => {
      const [endpoint, { event_type: type }] = [endpointOf(c), c.req.valid('json')]
      const status = await deliveries.test(endpoint, type, clientSignal(c))
      const about = { webhook_endpoint_id: endpoint.id, event_type: type }
      return c.json({ object: 'webhook_endpoint.test', ...about, success: true, status_code: status } as const)
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/webhook_event_types' },
      responses: answersJson('Each.', z.object({ object: z.literal('list'), data: z.array(eventTypeSchema) })),
    }),
    (c) => c.json({ object: 'list' as const, data: [...EVENT_TYPES] }),
  )

  return app
}
