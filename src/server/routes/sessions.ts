import { once } from 'node:events'
import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import { z } from 'zod'
import {
  createSessionSchema,
  type HoldMessage,
  holdMessageSchema,
  sessionInfoSchema,
  turnRequestSchema,
} from '../../protocol/api.js'
import { type OnProgress, type SessionEvent, sessionEventSchema } from '../../protocol/events.js'
import type { Session } from '../../sessions/session.js'
import type { Job } from '../../templates/image-cache.js'
import type { Core } from '../core.js'
import {
  answersJson,
  answersNothing,
  answersStream,
  byId,
  clientSignal,
  type Env,
  jsonBody,
  router,
  type Sink,
  stream,
} from '../http.js'

const holds = answersStream('lines', 'Holds the session for as long as this response stays open.', holdMessageSchema)

export function sessionRoutes({ sessions }: Core): OpenAPIHono<Env> {
  const app = router()

  /** A connection is the one sign of life that a client gives up even when it is killed. */
  async function hold({ send, signal }: Sink<HoldMessage>, find: (job: Job) => Promise<Session>): Promise<void> {
    const onProgress: OnProgress = (progress) => void send(progress).catch(() => {})
    const session = await find({ signal, onProgress })
    const holdId = sessions.hold(session, onProgress)
    try {
      await send({ holdId, session: session.info })
      if (!signal.aborted) await once(signal, 'abort')
    } finally {
      await sessions.release(holdId)
    }
  }

  app.openapi(
    createRoute({
      method: 'get',
      path: '/sessions',
      responses: answersJson('Newest first.', z.array(sessionInfoSchema)),
    }),
    (c) => c.json(sessions.list()),
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/sessions',
      request: { body: jsonBody(createSessionSchema) },
      responses: holds,
    }),
    (c) => stream<HoldMessage>(c, 'lines', (sink) => hold(sink, (job) => sessions.create(c.req.valid('json'), job))),
  )

  app.openapi(
    createRoute({ method: 'post', path: '/sessions/{id}/holds', request: { params: byId }, responses: holds }),
    (c) => stream<HoldMessage>(c, 'lines', (sink) => hold(sink, async () => sessions.get(c.req.valid('param').id))),
  )

  app.openapi(
    createRoute({ method: 'delete', path: '/sessions/{id}', request: { params: byId }, responses: answersNothing }),
    async (c) => {
      await sessions.remove(sessions.get(c.req.valid('param').id))
      return c.body(null, 204)
    },
  )

  app.openapi(
    createRoute({ method: 'delete', path: '/holds/{id}', request: { params: byId }, responses: answersNothing }),
    async (c) => {
      await sessions.release(c.req.valid('param').id)
      return c.body(null, 204)
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/sessions/{id}/turns',
      request: { params: byId, body: jsonBody(turnRequestSchema) },
      responses: answersStream('lines', "The turn's events. Closing the response cancels it.", sessionEventSchema),
    }),
    (c) => {
      // A turn that is refused gets an error status. One that gets headers has begun, and can be cancelled.
      const events = sessions.get(c.req.valid('param').id).turn(c.req.valid('json'), clientSignal(c))
      return stream<SessionEvent>(c, 'lines', async ({ send }) => {
        for await (const event of events) await send(event)
      })
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/sessions/{id}/cancel',
      request: { params: byId },
      responses: answersNothing,
    }),
    async (c) => {
      await sessions.get(c.req.valid('param').id).cancel()
      return c.body(null, 204)
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/sessions/{id}/approvals/{approvalId}',
      request: { params: byId.extend({ approvalId: z.string() }), body: jsonBody(z.object({ approved: z.boolean() })) },
      responses: answersNothing,
    }),
    (c) => {
      const { id, approvalId } = c.req.valid('param')
      sessions.get(id).answer(approvalId, c.req.valid('json').approved)
      return c.body(null, 204)
    },
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/sessions/{id}/events',
      request: { params: byId, query: z.object({ after: z.coerce.number().int().nonnegative().default(0) }) },
      responses: answersJson('The next page of stored events. The last page is empty.', z.array(sessionEventSchema)),
    }),
    (c) => c.json(sessions.get(c.req.valid('param').id).log.after(c.req.valid('query').after)),
  )

  return app
}
