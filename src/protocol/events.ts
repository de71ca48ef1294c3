import * as z from 'zod'
import { errorSchema } from './schemas.js'

export const usageSchema = z.object({
  /** All input, cached or not. */
  inputTokens: z.number(),
  outputTokens: z.number(),
  cacheReadTokens: z.number(),
  cacheWriteTokens: z.number(),
})
export type Usage = z.output<typeof usageSchema>

const event = <Kind extends string, Shape extends z.ZodRawShape>(kind: Kind, shape: Shape) =>
  z.object({ kind: z.literal(kind), sessionId: z.string(), seq: z.number(), turn: z.number(), ...shape })

export const sessionEventSchema = z.discriminatedUnion('kind', [
  event('text', { text: z.string() }),
  event('thinking', { text: z.string() }),
  event('tool', { callId: z.string(), name: z.string(), input: z.record(z.string(), z.unknown()) }),
  event('approval', {
    approvalId: z.string(),
    callId: z.string(),
    /** What is asked for, as text: a shell command, a tool with its arguments, or `host:port`. */
    command: z.string(),
    /** Absent for a shell command. */
    subject: z.enum(['tool', 'host']).optional(),
  }),
  event('result', { callId: z.string(), name: z.string(), output: z.string(), isError: z.boolean() }),
  event('notice', { text: z.string() }),
  event('error', errorSchema.shape),
  event('done', {
    reason: z.enum(['completed', 'cancelled', 'failed']),
    usage: usageSchema,
    /** Of this turn. Null if the model's price is unknown. */
    costUsd: z.number().nullable().optional(),
  }),
])

/** One entry of a session's log. `seq` counts from 1 within the session, and every turn ends with one `done`. */
export type SessionEvent = z.output<typeof sessionEventSchema>

/** An event before the log has given it a place. */
export type EventBody = SessionEvent extends infer Event
  ? Event extends SessionEvent
    ? Omit<Event, 'sessionId' | 'seq' | 'turn'>
    : never
  : never

export const progressSchema = z.object({
  /** A `step` has begun, a `detail` of it may be overwritten by the next, and a `notice` must be seen.
   * A `log` is a line that a build step or a set-up command printed. */
  level: z.enum(['step', 'detail', 'notice', 'log']),
  text: z.string(),
})
export type Progress = z.output<typeof progressSchema>
export type OnProgress = (progress: Progress) => void
