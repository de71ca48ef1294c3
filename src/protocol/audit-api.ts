import * as z from 'zod'
import { AUDIT_KINDS } from './audit-kinds.js'

const kind = z.enum(AUDIT_KINDS)
const verdict = z.enum(['allowed', 'denied'])

export const auditEntrySchema = z.object({
  /** Grows with each entry of a daemon. */
  seq: z.number(),
  time: z.string(),
  project: z.string(),
  sandboxId: z.string().nullable(),
  sessionId: z.string().nullable(),
  kind,
  /** A model, a tool, `host:port`, a command or a diff. */
  target: z.string(),
  verdict,
  /** What decided. */
  rule: z.string(),
  detail: z.record(z.string(), z.union([z.string(), z.number(), z.null()])),
})
export type AuditEntry = z.output<typeof auditEntrySchema>

export const auditFilterSchema = z
  .strictObject({
    kind,
    verdict,
    /** Ids, or their starts. */
    session: z.string().max(100),
    sandbox: z.string().max(100),
    /** A name. It stands for the sessions that this ghost has. */
    ghost: z.string().max(100),
    /** Text that the target holds. */
    target: z.string().max(300),
    since: z.iso.datetime({ offset: true }),
    after: z.coerce.number().int().nonnegative(),
    /** Only this many of the latest. */
    last: z.coerce.number().int().nonnegative(),
    /** Goes on with new entries, until the client leaves. */
    follow: z.stringbool(),
  })
  .partial()
export type AuditFilter = z.output<typeof auditFilterSchema>
