import type { Context } from 'hono'
import * as z from 'zod'
import type { Sandbox } from '../../../sandboxes/sandbox.js'
import { type Env, validated } from '../../http.js'

const pageSchema = z.object({
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  order: z.enum(['asc', 'desc']).default('desc'),
  nextToken: z
    .string()
    .regex(/^\d{1,15}$/, 'must be one that a list gave')
    .transform(Number)
    .optional(),
})

/** The page that the query asks for, by age. Removals between pages shift nothing. */
export function pageOf(c: Context<Env>, all: Sandbox[]): Sandbox[] {
  const { limit, order, nextToken } = validated(pageSchema, c.req.query())
  const sign = order === 'asc' ? 1 : -1
  const rest = all
    .filter(({ stored }) => nextToken === undefined || sign * (stored.seq - nextToken) > 0)
    .sort((a, b) => sign * (a.stored.seq - b.stored.seq))
  if (rest.length > limit) c.header('x-next-token', `${rest[limit - 1]?.stored.seq}`)
  return rest.slice(0, limit)
}
