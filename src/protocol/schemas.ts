// The shapes that both the channel and the HTTP API carry.
import { z } from 'zod'
import { ERROR_CODES } from './errors.js'
import { MAX_PATH_BYTES, MAX_WITHHELD } from './workspace.js'

export const MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000

const withoutNul = (max: number): z.ZodString =>
  z
    .string()
    .max(max)
    .regex(/^[^\0]*$/, 'must not hold a NUL character')

export const guestPathSchema = withoutNul(4096).min(1)

/** Linux takes 128 KiB in one argument. */
export const commandSchema = withoutNul(100_000).min(1)

export const errorSchema = z.object({
  code: z.enum(ERROR_CODES),
  message: z.string().max(8192),
  hint: z.string().max(8192),
})

export const fileEntrySchema = z.object({
  name: z.string().max(1024),
  path: z.string().max(8192),
  type: z.enum(['file', 'directory', 'symlink', 'other']),
  size: z.number().nonnegative(),
})
export type FileEntry = z.output<typeof fileEntrySchema>

export const runRequestSchema = z.object({
  command: commandSchema,
  cwd: guestPathSchema.optional(),
  envs: z.record(z.string().regex(/^[^=\0]+$/), withoutNul(100_000)).optional(),
  user: z.enum(['user', 'root']).optional(),
  timeoutMs: z.number().int().positive().max(MAX_TIMEOUT_MS),
})
export type RunRequest = z.output<typeof runRequestSchema>

export const runOutputSchema = z.object({ stream: z.enum(['stdout', 'stderr']) })
export type RunOutput = z.output<typeof runOutputSchema>

export const runResultSchema = z.object({ exitCode: z.number().int(), timedOut: z.boolean() })
export type RunResult = z.output<typeof runResultSchema>

/** The head of a file of a source copy. `mode` is that of `lstat`. */
const sourceFileSchema = z.object({
  path: z.string().max(MAX_PATH_BYTES),
  mode: z.number().int().nonnegative(),
})

/** What the guest must know about a source copy, beyond its files. */
export const sourceContextSchema = z.object({
  /** Patterns that apply to the folder from outside it. Its own .gitignore files override them. */
  ignoreRules: z.array(z.string()),
  /** Files that the owner has and the guest was not given. */
  withheld: z.array(z.string()).max(MAX_WITHHELD),
})
export type SourceContext = z.output<typeof sourceContextSchema>

export const sourcePartSchema = z.union([sourceFileSchema, sourceContextSchema])
export type SourcePart = z.output<typeof sourcePartSchema>

/** A file that was not copied, one way or the other. */
export const leftOutSchema = z.object({ path: z.string().max(8192), reason: z.string().max(200) })
export type LeftOut = z.output<typeof leftOutSchema>

export const toolDefinitionSchema = z.object({
  name: z.string().regex(/^[\w-]{1,64}$/),
  description: z.string().max(8192),
  inputSchema: z.record(z.string(), z.unknown()),
})
export type ToolDefinition = z.output<typeof toolDefinitionSchema>
