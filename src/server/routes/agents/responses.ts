import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import type { Context } from 'hono'
import * as z from 'zod'
import { eventsOf, showResponse } from '../../../agents/responses/output.js'
import type { ResponseRecord } from '../../../agents/responses/record.js'
import { modelSchema } from '../../../agents/shapes/agents.js'
import { deletedSchema, pagingSchema } from '../../../agents/shapes/fields.js'
import * as shape from '../../../agents/shapes/responses.js'
import { HutchError } from '../../../protocol/errors.js'
import { forGhostKeys as middleware } from '../../access.js'
import type { Core } from '../../core.js'
import { answersJson, clientSignal, type Env, jsonBody, reported } from '../../http.js'
import { sendEvents } from '../../server-events.js'
import { answersOrStreams, answersPage, deleted, obfuscation, params, router } from './shared.js'

export function responseRoutes({ agents: { responses, models } }: Core): OpenAPIHono<Env> {
  const app = router()
  const answersResponse = answersOrStreams(shape.responseSchema, shape.responseEventSchema)
  const recordOf = (c: Context<Env>): ResponseRecord => responses.find(c.req.param('id') ?? '', c.var.caller)
  const show = (record: ResponseRecord): shape.ResponseObject => showResponse(record, responses.sourceOf(record))

  const follow = (c: Context<Env>, record: ResponseRecord, after = -1): Promise<never> =>
    sendEvents(c, async function* (signal) {
      let count = 0
      try {
        for await (const event of eventsOf(record, responses.sourceOf(record), signal))
          if (count++ > after) yield { event: event.type, data: event }
      } catch (thrown) {
        if (signal.aborted) return
        // A stream that only ended would pass for a whole answer.
        const { code, message } = reported(thrown)
        yield { event: 'error', data: { type: 'error', code, message, param: null, sequence_number: count } }
      }
    })

  /** A failure is an error status, or a client that reads only the text would take it for an empty answer. */
  async function whole(c: Context<Env>, record: ResponseRecord): Promise<shape.ResponseObject> {
    const [source, signal] = [responses.sourceOf(record), clientSignal(c)]
    try {
      for await (const _ of source.follow(signal));
    } catch (error) {
      if (!signal.aborted) throw error
    }
    const { error } = source.read()
    if (error) throw HutchError.fromJSON(error)
    return show(record)
  }

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/responses', middleware, responses: answersResponse },
      summary: 'Give an agent or a ghost a turn. Unless it is in the background, closing the connection cancels it',
      request: { body: jsonBody(shape.responseRequestSchema) },
    }),
    async (c) => {
      const request = c.req.valid('json')
      const record = await responses.create(request, c.var.caller)
      try {
        if (request.stream) return await follow(c, record)
        return c.json(record.isBackground ? show(record) : await whole(c, record))
      } finally {
        responses.leave(record).catch(reported)
      }
    },
  )

  const query = z.strictObject({
    stream: z.enum(['true', 'false']).optional(),
    starting_after: z.coerce.number().int().nonnegative().optional(),
    ...obfuscation,
  })

  app.openapi(
    createRoute({
      method: 'get',
      path: '/responses/{id}',
      middleware,
      request: { params, query },
      responses: answersResponse,
    }),
    async (c) => {
      const { stream, starting_after: after } = c.req.valid('query')
      return stream === 'true' ? follow(c, recordOf(c), after) : c.json(show(recordOf(c)))
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'post', path: '/responses/{id}/cancel', middleware, request: { params } },
      responses: answersJson('It is over.', shape.responseSchema),
    }),
    async (c) => {
      await responses.sourceOf(recordOf(c)).cancel()
      return c.json(show(recordOf(c)))
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'delete', path: '/responses/{id}', middleware, request: { params } },
      responses: answersJson('It has been ended, and is gone.', deletedSchema('response.deleted')),
    }),
    async (c) => {
      const record = recordOf(c)
      await responses.remove(record)
      return c.json(deleted(record.id, 'response.deleted'))
    },
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/responses/{id}/input_items', middleware, request: { params, query: pagingSchema } },
      responses: answersPage(shape.inputItemSchema),
    }),
    (c) => c.json(responses.inputOf(recordOf(c), c.req.valid('query'))),
  )

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/models/{id}', middleware, request: { params } },
      responses: answersJson('What a response can be asked of.', modelSchema),
    }),
    (c) => c.json(models.describe(c.req.valid('param').id, c.var.caller)),
  )
  // Not every client escapes the slash of provider/model.
  app.get('/models/:id{.+/.+}', middleware, (c) => c.json(models.describe(c.req.param('id'), c.var.caller)))

  return app
}
