import { unescape as percentDecoded } from 'node:querystring'
import { Hono } from 'hono'
import * as z from 'zod'
import { type Env, validated } from '../../http.js'
import type { Adapter } from '../adapter.js'
import { ownNameOf } from '../names.js'
import { pageOf } from './paging.js'
import { detailsOf, stateOf, templateOf } from './sandboxes.js'

const filterSchema = z.object({
  /** Each key and value is encoded, then put in a query string, and that is a value of the query. */
  metadata: z
    .string()
    .default('')
    .transform((text) =>
      Object.fromEntries([...new URLSearchParams(text)].map((pair) => pair.map((part) => percentDecoded(part)))),
    ),
  state: z.array(z.enum(['running', 'paused'])),
  startedAfter: z.coerce.date().optional(),
  template: z.string().transform(ownNameOf).optional(),
})

export function listingRoutes(adapter: Adapter): Hono<Env> {
  return new Hono<Env>().on('GET', ['/sandboxes', '/v2/sandboxes'], (c) => {
    const usual = c.req.path === '/sandboxes' ? ['running'] : []
    const states = c.req.queries('state')?.flatMap((text) => text.split(',').filter(Boolean)) ?? usual
    const { metadata, state, startedAfter, template } = validated(filterSchema, { ...c.req.query(), state: states })
    const matches = adapter.sandboxes
      .withMetadata(metadata, c.var.caller.project)
      .filter((sandbox) => state.length === 0 || state.includes(stateOf(sandbox)))
      .filter(({ record }) => !startedAfter || record.createdAt >= startedAfter.getTime())
      .filter((sandbox) => !template || ownNameOf(templateOf(adapter, sandbox)) === template)
    return c.json(pageOf(c, matches).map((sandbox) => detailsOf(adapter, c, sandbox)))
  })
}
