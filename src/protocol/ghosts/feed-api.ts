// What `GET /v1/events` sends. Clients import only the types.
import * as z from 'zod'
import { sessionEventSchema } from '../events.js'
import { ghostInfoSchema, ghostMessageSchema, pendingApprovalSchema } from './ghost-api.js'
import { mailSchema } from './mail-api.js'
import { scheduleRunSchema } from './schedule-api.js'

const news = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), ...shape })

const ghost = z.string()

export const newsSchema = z.discriminatedUnion('type', [
  /** How things stand. It comes first to a client with no id, and to one that is too far behind to be caught up. */
  news('state', {
    ghosts: z.array(ghostInfoSchema),
    approvals: z.array(pendingApprovalSchema),
    /** The caller's address in the mail: `owner`, or with a ghost's key that ghost's name. */
    address: z.string(),
    unreadMail: z.number(),
  }),
  news('ghost', { ghost, info: ghostInfoSchema }),
  news('ghost.removed', { ghost }),
  /** It has been accepted, has begun its turn, or has ended. */
  news('message', { ghost, message: ghostMessageSchema }),
  /** Of any session. */
  news('event', { ghost: ghost.nullable(), event: sessionEventSchema }),
  news('approval', { ghost, approval: pendingApprovalSchema }),
  news('approval.closed', { ghost, id: z.string(), outcome: z.enum(['approved', 'denied', 'expired', 'withdrawn']) }),
  /** It has been sent, or read. */
  news('mail', { mail: mailSchema }),
  /** It has begun, or has ended. */
  news('run', { ghost, run: scheduleRunSchema }),
  news('schedules', { ghost }),
  news('sessions', { ghost }),
  news('vault', { ghost, commit: z.string() }),
])

/** Something that has happened on a daemon. */
export type News = z.output<typeof newsSchema>
