import { once } from 'node:events'
import { setImmediate as breathe } from 'node:timers/promises'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import * as z from 'zod'
import { isVisibleTo } from '../../ghosts/ghosts.js'
import { type News, newsSchema } from '../../protocol/ghosts/feed-api.js'
import { forGhostKeys, shownTo } from '../access.js'
import type { Core } from '../core.js'
import { clientSignal, type Env, reported, router } from '../http.js'

const EVENTS_TYPE = 'text/event-stream'

/** So that no proxy takes the connection for dead, and the client can tell when it is. */
const PULSE_MS = 15_000

export function eventRoutes({ feed, ghosts }: Core): OpenAPIHono<Env> {
  const app = router()
  const id = z.string().max(200).optional()

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/events', middleware: forGhostKeys, summary: 'Follow all that happens' },
      request: { headers: z.object({ 'last-event-id': id }), query: z.object({ lastEventId: id }) },
      responses: { 200: { description: 'Server-sent events.', content: { [EVENTS_TYPE]: { schema: newsSchema } } } },
    }),
    async (c) => {
      const [{ caller }, { outgoing }, signal] = [c.var, c.env, clientSignal(c)]
      const lastId = c.req.valid('header')['last-event-id'] ?? c.req.valid('query').lastEventId
      const state = (): News => ({
        type: 'state',
        ghosts: ghosts.list(caller).map(({ info }) => shownTo(c, info)),
        approvals: ghosts.approvals.of(isVisibleTo(caller)),
        address: ghosts.addressOf(caller).name,
        unreadMail: ghosts.post.unreadCount(ghosts.addressOf(caller)),
      })
      outgoing.writeHead(200, { 'content-type': EVENTS_TYPE, 'cache-control': 'no-store', 'x-accel-buffering': 'no' })
      outgoing.flushHeaders()
      const pulse = setInterval(() => outgoing.writableNeedDrain || outgoing.write(':\n\n'), PULSE_MS)
      try {
        let count = 0
        for await (const { id, news } of feed.follow(caller, lastId, state, signal)) {
          const shown = news.type === 'ghost' ? { ...news, info: shownTo(c, news.info) } : news
          if (!outgoing.write(`id: ${id}\ndata: ${JSON.stringify(shown)}\n\n`))
            await once(outgoing, 'drain', { signal })
          if (++count % 100 === 0) await breathe()
        }
      } catch (error) {
        if (!signal.aborted) reported(error)
      } finally {
        clearInterval(pulse)
        outgoing.end()
      }
      return RESPONSE_ALREADY_SENT as never
    },
  )

  return app
}
