// A sync, in the HTTP API. Clients import only the types.
import * as z from 'zod'
import { type LeftOut, sourceEndSchema, sourceFileSchema, sourceObjectSchema, sourceSettingsSchema } from './schemas.js'
import { MODES } from './workspace.js'

/** The files are those that differ from the baseline. */
export const syncPartSchema = z.union([
  sourceFileSchema,
  z.object({ gone: sourceFileSchema.shape.path }),
  sourceObjectSchema,
  sourceEndSchema,
])
export type SyncPart = z.output<typeof syncPartSchema>

export const baselineSchema = z.object({
  /** Names exactly this baseline. */
  id: z.string(),
  settings: sourceSettingsSchema,
  /** Each with the SHA-256 of its bytes. */
  files: z.array(z.tuple([z.string(), z.enum(MODES), z.string()])),
  /** For each of the owner's commits that the guest has, its id there. */
  commits: z.record(z.string(), z.string()),
})
export type Baseline = z.output<typeof baselineSchema>

export const syncResultSchema = z.object({
  /** What had changed in the folder. */
  files: z.array(z.object({ path: z.string(), status: z.enum(['added', 'modified', 'deleted']) })),
  /** Those that had changed in the sandbox too, and now hold both changes. */
  merged: z.array(z.string()),
  /** How many commits the guest's history has gained. */
  commits: z.number(),
  notices: z.array(z.string()),
})

/** What `sync` has brought in. */
export type SyncResult = z.output<typeof syncResultSchema> & {
  /** The files that were not copied in, and why. */
  leftOut: LeftOut[]
}
