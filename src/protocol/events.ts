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

/** A file that a turn has handed back. */
export const artifactSchema = z.object({
  artifactId: z.string(),
  turn: z.number(),
  /** A relative path, as the guest named it. */
  name: z.string(),
  mediaType: z.string(),
  size: z.number(),
})
export type Artifact = z.output<typeof artifactSchema>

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
    /** Whether the answer may be to allow every shell command in this project from now on. */
    offersAlways: z.boolean().optional(),
  }),
  /** An approval has been answered by another client than its turn's, as a ghost's always is, or has met its deadline. */
  event('verdict', { approvalId: z.string(), outcome: z.enum(['approved', 'denied', 'expired', 'withdrawn']) }),
  event('result', { callId: z.string(), name: z.string(), output: z.string(), isError: z.boolean() }),
  /** A message that was sent during the turn has been given to the model. */
  event('message', { text: z.string() }),
  /** The model now has a summary in place of the older part of the conversation. This log keeps all of it. */
  event('compaction', {}),
  event('artifact', artifactSchema.omit({ turn: true }).shape),
  /** A tool of the client's own is to run. The SDK answers these by itself. */
  event('request', { requestId: z.string(), tool: z.string(), input: z.record(z.string(), z.unknown()) }),
  /** The harness's own screen is open, in the terminal with this process id. */
  event('screen', { pid: z.number() }),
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
