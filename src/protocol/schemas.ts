// The shapes that both the channel and the HTTP API carry.
import * as z from 'zod'
import { ERROR_CODES } from './errors.js'
import { MAX_HISTORY } from './git/limits.js'
import { isPlainBranch, OBJECT_FORMATS, OBJECT_ID, OBJECT_TYPES } from './git/names.js'
import { MAX_PATH_BYTES, MAX_WITHHELD } from './workspace.js'

export const MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000

export const withoutNul = (max: number): z.ZodString =>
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

/** What an owner calls a project, a template or a snapshot. */
export const nameSchema = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[a-z0-9][a-z0-9_.-]{0,62}$/, 'must be up to 63 letters, digits, dots, dashes and underscores')

export const portSchema = z.number().int().min(1).max(65_535)

/** `user` and `root` are in every sandbox. Any other is a name or an id of its template's, with a group if need be. */
export const userSchema = z
  .string()
  .regex(/^\w[\w.$-]{0,63}(:\w[\w.$-]{0,63})?$/, 'must be a name or an id, or user:group')
export type UserName = z.output<typeof userSchema>

export const envsSchema = z
  .record(z.string().regex(/^[^=\0]+$/), withoutNul(100_000))
  .refine((envs) => Buffer.byteLength(JSON.stringify(envs)) <= 256 * 1024, 'must be 256 KiB at most')

/** 0 is no timeout. */
export const timeoutSchema = z.number().int().nonnegative().max(MAX_TIMEOUT_MS)

export const objectIdSchema = z.string().regex(OBJECT_ID)

/** What the guest must know about a source copy, beyond its files. */
export const sourceContextSchema = z.object({
  /** Patterns that apply to the folder from outside it. Its own .gitignore files override them. */
  ignoreRules: z.array(z.string()),
  /** Files that the owner has and the guest was not given. */
  withheld: z.array(z.string()).max(MAX_WITHHELD),
})
export type SourceContext = z.output<typeof sourceContextSchema>

/** `tips` are the commits of the owner's files, oldest first: one for the copy and one for each sync. An old copy names none. */
export type GuestContext = SourceContext & { tips?: string[] }

/** How a folder was copied, which a sync repeats. */
export const sourceSettingsSchema = z.object({
  include: z.array(z.string()),
  history: z.object({
    commits: z.number().int().min(0).max(MAX_HISTORY.commits),
    sizeMiB: z.number().min(0).max(MAX_HISTORY.sizeMiB),
  }),
  /** Of the guest's repository. */
  format: z.enum(OBJECT_FORMATS),
})
export type SourceSettings = z.output<typeof sourceSettingsSchema>

/** The head of a file. `mode` is that of `lstat`. */
export const sourceFileSchema = z.object({ path: z.string().max(MAX_PATH_BYTES), mode: z.number().int().nonnegative() })

export type SourceFile = z.output<typeof sourceFileSchema>

/** The head of an object of the history. A commit names the one that it stands for, and whether its parents are cut off. */
export const sourceObjectSchema = z.object({
  object: z.enum(OBJECT_TYPES),
  original: objectIdSchema.optional(),
  shallow: z.boolean().optional(),
})
export type ObjectHead = z.output<typeof sourceObjectSchema>

export const sourceEndSchema = sourceContextSchema.extend({
  /** HEAD of the owner's repository. */
  commit: objectIdSchema.optional(),
  branch: z.string().refine(isPlainBranch).optional(),
  /** The newest of the owner's commits that the guest has been given, now or before. */
  head: objectIdSchema.optional(),
})
export type SourceEnd = z.output<typeof sourceEndSchema>

/** The settings come first, then files, then objects, and the end last. */
export const sourcePartSchema = z.union([
  sourceFileSchema,
  sourceObjectSchema,
  sourceEndSchema,
  z.object({ settings: sourceSettingsSchema }),
])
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
