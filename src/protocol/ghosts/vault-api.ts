// A ghost's vault, in the HTTP API. Clients import only the types.
import * as z from 'zod'

export const vaultCommitSchema = z.object({
  id: z.string(),
  time: z.string(),
  /** The name of a ghost, or `owner`. */
  author: z.string(),
  subject: z.string(),
  files: z.array(z.string()),
})
export type VaultCommit = z.output<typeof vaultCommitSchema>

/** `patch` is untrusted text, cut at 8 MiB. */
export const vaultDiffSchema = z.object({ patch: z.string(), truncated: z.boolean() })
export type VaultDiff = z.output<typeof vaultDiffSchema>

export const vaultFileSchema = z.object({ path: z.string(), size: z.number() })
export type VaultFile = z.output<typeof vaultFileSchema>

export const committedSchema = z.object({
  /** The vault's newest commit. */
  commit: z.string(),
  /** Whether this made it. */
  changed: z.boolean(),
})
export type Committed = z.output<typeof committedSchema>

/** `pushedTo` is null if no remote is set. */
export const savedSchema = committedSchema.extend({ pushedTo: z.string().nullable(), notices: z.array(z.string()) })
export type Saved = z.output<typeof savedSchema>

export const mergedSchema = committedSchema.extend({
  /** The files that the target has gained, or that have changed in it. */
  files: z.array(z.string()),
  /** The target's version stays at `path`, and the source's is at `keptAs`. Null if the source has deleted it. */
  conflicts: z.array(z.object({ path: z.string(), reason: z.string(), keptAs: z.string().nullable() })),
  /** Where the memory entries went that did not fit. */
  overflow: z.array(z.string()),
})
export type Merged = z.output<typeof mergedSchema>

export const searchHitSchema = z.object({
  source: z.enum(['vault', 'conversation']),
  /** A path, or the id of a message. */
  place: z.string(),
  /** Of a conversation. */
  time: z.string().nullable(),
  snippet: z.string(),
})
export type SearchHit = z.output<typeof searchHitSchema>
