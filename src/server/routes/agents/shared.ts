// What the routes of the Agents API share.
import { OpenAPIHono } from '@hono/zod-openapi'
import type { Context } from 'hono'
import * as z from 'zod'
import { View } from '../../../agents/hosted/view.js'
import { idSchema, pageSchema } from '../../../agents/shapes/fields.js'
import type { Core } from '../../core.js'
import { answersJson, type Env } from '../../http.js'
import { eventsContent } from '../../server-events.js'
import { refusalOf } from './errors.js'

export function router(): OpenAPIHono<Env> {
  return new OpenAPIHono<Env>({
    defaultHook(result) {
      if (!result.success) throw refusalOf(result.error.issues)
    },
  })
}

export const params = z.object({ id: idSchema })

/** Nothing is padded, whatever it says. */
export const obfuscation = { include_obfuscation: z.enum(['true', 'false']).optional() }

export const answersPage = <Item extends z.ZodType>(item: Item) =>
  answersJson('One page. The next is the one after its last_id.', pageSchema(item))

export const answersOrStreams = <Whole extends z.ZodType, Event extends z.ZodType>(whole: Whole, event: Event) => ({
  200: {
    description: 'With `stream`, server-sent events.',
    content: { 'application/json': { schema: whole }, ...eventsContent(event) },
  },
})

export const deleted = <Name extends string>(id: string, object: Name) => ({ id, object, deleted: true })

export const viewOf = ({ agents }: Core, c: Context<Env>): View =>
  new View(agents, agents.hosted.find(c.req.param('id') ?? '', c.var.caller.project))
