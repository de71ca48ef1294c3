import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import type { Context } from 'hono'
import * as z from 'zod'
import type { Hosted } from '../../../agents/hosted/records.js'
import { EventStream, FROM_THE_START } from '../../../agents/hosted/stream.js'
import { View } from '../../../agents/hosted/view.js'
import { mapPage } from '../../../agents/paging.js'
import type { Claim } from '../../../agents/receipts.js'
import { deletedSchema, idSchema, pagingSchema } from '../../../agents/shapes/fields.js'
import { inputEventsSchema } from '../../../agents/shapes/input.js'
import * as shape from '../../../agents/shapes/sessions.js'
import type { Core } from '../../core.js'
import { answersJson, type Env, jsonBody } from '../../http.js'
import { eventsContent, sendEvents } from '../../server-events.js'
import { answersOrStreams, answersPage, deleted, obfuscation, params, router, viewOf } from './shared.js'

const METADATA_KEY = /^metadata\[(.{1,64})\]$/s

/** The statuses in which a session has nothing more to do. */
const AT_REST: (shape.SessionStatus | undefined)[] = ['idle', 'failed', 'budget_reached']

export function hostedSessionRoutes(core: Core): OpenAPIHono<Env> {
  const { agents } = core
  const { hosted, runners } = agents
  const app = router()
  const responses = answersJson('The session.', shape.sessionSchema)
  const headers = z.object({ 'idempotency-key': z.string().min(1).max(255).optional() })
  const show = (one: Hosted): shape.SessionObject => new View(agents, one).session

  const claimOf = (c: Context<Env>, path: string, body: unknown): Claim => ({
    ...{ project: c.var.caller.project, path, body },
    key: c.req.header('idempotency-key'),
  })

  function follow(
    c: Context<Env>,
    one: Hosted,
    lastId: string | undefined,
    { untilRest = false } = {},
  ): Promise<never> {
    const stream = new EventStream(agents, one, lastId)
    return sendEvents(c, async function* (signal) {
      for await (const event of stream.read(signal)) {
        yield { id: event.event_id, event: event.type, data: event }
        if (untilRest && event.type !== 'agent.session.created' && AT_REST.includes(event.session?.status)) return
      }
    })
  }

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/agents/sessions', request: { headers, body: jsonBody(shape.sessionRequestSchema) } },
      responses: answersOrStreams(shape.sessionSchema, shape.sessionEventSchema),
    }),
    async (c) => {
      const request = c.req.valid('json')
      const made = await hosted.create(request, c.var.caller, claimOf(c, 'sessions', request))
      return request.stream ? follow(c, made, FROM_THE_START, { untilRest: true }) : c.json(show(made))
    },
  )

  const filter = z.looseObject({ ...pagingSchema.shape, agent_id: idSchema.optional() }).check(({ value, issues }) => {
    const keys = Object.keys(value).filter(
      (key) => !(key in pagingSchema.shape || key === 'agent_id' || METADATA_KEY.test(key)),
    )
    if (keys.length > 0) issues.push({ code: 'unrecognized_keys', keys, input: value })
  })

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/agents/sessions', summary: 'List them. Each metadata[KEY]=VALUE narrows the list' },
      request: { query: filter },
      responses: answersPage(shape.sessionSchema),
    }),
    (c) => {
      const { after, limit, order, agent_id: agentId, ...pairs } = c.req.valid('query')
      const metadata = Object.fromEntries(
        Object.entries(pairs).map(([key, value]) => [key.replace(METADATA_KEY, '$1'), `${value}`]),
      )
      return c.json(mapPage(hosted.page({ after, limit, order }, { agentId, metadata }, c.var.caller.project), show))
    },
  )

  app.openapi(createRoute({ method: 'get', path: '/agents/sessions/{id}', request: { params }, responses }), (c) =>
    c.json(viewOf(core, c).session),
  )

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/agents/sessions/{id}', summary: 'Change the fields that the body names' },
      request: { params, body: jsonBody(shape.sessionChangeSchema) },
      responses,
    }),
    (c) => c.json(show(hosted.update(viewOf(core, c).hosted, c.req.valid('json')))),
  )

  app.openapi(
    createRoute({
      ...{ method: 'delete', path: '/agents/sessions/{id}', request: { params } },
      responses: answersJson('Its turn has been ended, and its disk is gone.', deletedSchema('agent.session.deleted')),
    }),
    async (c) => {
      const one = viewOf(core, c).hosted
      await runners.remove(one)
      return c.json(deleted(one.id, 'agent.session.deleted'))
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/agents/sessions/{id}/events', summary: 'Send messages or answers, or cancel' },
      request: { params, headers, body: jsonBody(inputEventsSchema) },
      responses: { 202: { description: 'All of them have been stored.' } },
    }),
    async (c) => {
      const [one, { events }] = [viewOf(core, c).hosted, c.req.valid('json')]
      await hosted.post(one, events, c.var.caller, claimOf(c, one.id, events))
      return c.body(null, 202)
    },
  )

  const lastId = z.string().max(100).optional()

  app.openapi(
    createRoute({
      ...{
        method: 'get',
        path: '/agents/sessions/{id}/events',
        summary: 'Follow it, after an event or from its open turn',
      },
      request: {
        params,
        headers: z.object({ 'last-event-id': lastId }),
        query: z.strictObject({ after: lastId, ...obfuscation }),
      },
      responses: { 200: { description: 'Server-sent events.', content: eventsContent(shape.sessionEventSchema) } },
    }),
    (c) => follow(c, viewOf(core, c).hosted, c.req.valid('header')['last-event-id'] || c.req.valid('query').after),
  )

  return app
}
