import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import * as z from 'zod'
import { isVisibleTo } from '../../ghosts/ghosts.js'
import { type News, newsSchema } from '../../protocol/ghosts/feed-api.js'
import { forGhostKeys, shownTo } from '../access.js'
import type { Core } from '../core.js'
import { type Env, router } from '../http.js'
import { eventsContent, sendEvents } from '../server-events.js'

export function eventRoutes({ feed, ghosts }: Core): OpenAPIHono<Env> {
  const app = router()
  const id = z.string().max(200).optional()

  app.openapi(
    createRoute({
      ...{ method: 'get', path: '/events', middleware: forGhostKeys, summary: 'Follow all that happens' },
      request: { headers: z.object({ 'last-event-id': id }), query: z.object({ lastEventId: id }) },
      responses: { 200: { description: 'Server-sent events.', content: eventsContent(newsSchema) } },
    }),
    (c) => {
      const { caller } = c.var
      const lastId = c.req.valid('header')['last-event-id'] ?? c.req.valid('query').lastEventId
      const state = (): News => ({
        type: 'state',
        ghosts: ghosts.list(caller).map(({ info }) => shownTo(c, info)),
        approvals: ghosts.approvals.of(isVisibleTo(caller)),
        address: ghosts.addressOf(caller).name,
        unreadMail: ghosts.post.unreadCount(ghosts.addressOf(caller)),
      })
      return sendEvents(c, async function* (signal) {
        for await (const { id, news } of feed.follow(caller, lastId, state, signal))
          yield { id, data: news.type === 'ghost' ? { ...news, info: shownTo(c, news.info) } : news }
      })
    },
  )

  return app
}
