// Code contexts and their cells, as both the channel and the HTTP API carry them.
import * as z from 'zod'
import { envsSchema, guestPathSchema, timeoutSchema } from './schemas.js'

export const languageSchema = z.enum(['python', 'javascript', 'typescript', 'bash'])
export type Language = z.output<typeof languageSchema>

/** Each language has a default context, whose id is that language's name. */
export const contextIdSchema = z.string().regex(/^\w{1,32}$/, "must be a context's id")

export const contextRequestSchema = z.strictObject({
  language: languageSchema.default('python'),
  cwd: guestPathSchema.optional(),
})

export const codeContextSchema = z.object({ id: contextIdSchema, language: languageSchema, cwd: z.string().max(8192) })
export type CodeContext = z.output<typeof codeContextSchema>

export const cellSchema = z.strictObject({
  contextId: contextIdSchema,
  code: z
    .string()
    .max(1_000_000)
    .regex(/^[^\0]*$/, 'must not hold a NUL character'),
  timeoutMs: timeoutSchema.default(0),
  /** For this cell alone. */
  envs: envsSchema.optional(),
  /** Whether Python also gives the data in a table, a plot, a list or a dict, as JSON. */
  structures: z.boolean().optional(),
})
export type Cell = z.output<typeof cellSchema>

const codeErrorSchema = z.object({ name: z.string(), value: z.string(), traceback: z.string() })
export type CodeError = z.output<typeof codeErrorSchema>

/** What a kernel reports of a cell. `data` has a text for each media type, in base64 for binary ones. */
export const cellFindingSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('result'), main: z.boolean(), data: z.record(z.string(), z.string()) }),
  codeErrorSchema.extend({ type: z.literal('error') }),
])

export const cellOutputSchema = z.union([cellFindingSchema, z.object({ type: z.enum(['stdout', 'stderr']) })])
export type CellOutput = z.output<typeof cellOutputSchema>

export const cellEndSchema = z.object({ timedOut: z.boolean() })
export type CellEnd = z.output<typeof cellEndSchema>
