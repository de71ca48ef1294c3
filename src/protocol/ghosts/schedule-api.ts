// Schedules, in the HTTP API. Clients import only the types.
import * as z from 'zod'
import { errorSchema } from '../schemas.js'
import { timeZoneSchema } from './settings.js'

const YEAR_MS = 366 * 86_400_000
const span = z.number().int().min(1000, 'must be a second or more').max(YEAR_MS, 'must be a year or less')

/** It has one of `cron`, `everyMs`, `at`, `inMs` and `heartbeatMs`. */
export const newScheduleSchema = z.strictObject({
  /** Five fields. */
  cron: z.string().trim().max(200).optional(),
  everyMs: span.optional(),
  /** Once, at an ISO time. One with no offset is in `timeZone`. */
  at: z.string().trim().max(40).optional(),
  inMs: span.optional(),
  /** Like `everyMs`, but silent when the ghost has nothing to say. A ghost has one, which a second replaces. */
  heartbeatMs: span.optional(),
  /** Default: the ghost's. */
  timeZone: timeZoneSchema.optional(),
  /** What the ghost is told. Only a heartbeat does without. */
  prompt: z.string().trim().min(1).max(10_000).optional(),
  name: z
    .string()
    .trim()
    .regex(/^\P{Cc}{1,60}$/u, 'must be one line of up to 60 characters')
    .optional(),
})
export type NewSchedule = z.output<typeof newScheduleSchema>

export const timingSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('cron'), cron: z.string(), timeZone: z.string() }),
  z.object({ kind: z.enum(['interval', 'heartbeat']), everyMs: z.number(), from: z.string() }),
  z.object({ kind: z.literal('once'), at: z.string() }),
])
export type Timing = z.output<typeof timingSchema>

export const scheduleRunSchema = z.object({
  id: z.string(),
  ghost: z.string(),
  scheduleId: z.string(),
  /** The schedule's name, or the start of its prompt. */
  title: z.string(),
  messageId: z.string(),
  dueAt: z.string(),
  endedAt: z.string().nullable(),
  /** `silent` is a heartbeat that had nothing to say. */
  outcome: z.enum(['running', 'completed', 'silent', 'cancelled', 'failed']),
  reply: z.string(),
  error: errorSchema.nullable(),
  /** Whether it is news for the owner. A silent run is not, nor is a failure that they have been told of. */
  reported: z.boolean(),
})
export type ScheduleRun = z.output<typeof scheduleRunSchema>

export const scheduleSchema = z.object({
  id: z.string(),
  name: z.string().nullable(),
  timing: timingSchema,
  prompt: z.string(),
  createdBy: z.enum(['owner', 'ghost']),
  /** Up to three. None for a one-shot that is over. */
  nextRuns: z.array(z.string()),
  /** In a row. Each puts the next run off further. */
  failures: z.number(),
  lastRun: scheduleRunSchema.nullable(),
})
export type Schedule = z.output<typeof scheduleSchema>
