// A session's changes, in the HTTP API. Clients import only the types.
import * as z from 'zod'
import { MAX_MESSAGE_CHARACTERS, MAX_NAME_CHARACTERS, MAX_TIME } from './git/limits.js'
import { leftOutSchema } from './schemas.js'
import { MODES } from './workspace.js'

export const fileVersionSchema = z.object({ mode: z.enum(MODES), /** SHA-256 of the bytes. */ hash: z.string() })
export type FileVersion = z.output<typeof fileVersionSchema>

export const changeSchema = z.object({
  path: z.string(),
  before: fileVersionSchema.nullable(),
  after: fileVersionSchema.nullable(),
})
export type Change = z.output<typeof changeSchema>

/** Its bytes are those of `before`, and then those of `after`. */
export const changeContentSchema = changeSchema.extend({ beforeBytes: z.number() })
export type ChangeContent = z.output<typeof changeContentSchema>

export const fileChangeSchema = changeSchema.extend({
  status: z.enum(['added', 'modified', 'deleted']),
  /** Where the new version points, if it is a symlink. */
  target: z.string().optional(),
  binary: z.boolean(),
  linesAdded: z.number(),
  linesRemoved: z.number(),
})
export type FileChange = z.output<typeof fileChangeSchema>

export const diffSchema = z.object({
  /** Names exactly these changes. */
  id: z.string(),
  files: z.array(fileChangeSchema),
  /** In git's format. */
  patch: z.string(),
  /** Files in the sandbox that cannot come back. */
  leftOut: z.array(leftOutSchema),
})
export type Diff = z.output<typeof diffSchema>

const signatureSchema = z.object({
  name: z.string().max(MAX_NAME_CHARACTERS),
  email: z.string().max(MAX_NAME_CHARACTERS),
  /** In seconds. */
  time: z.number().int().min(0).max(MAX_TIME),
  zone: z.string().regex(/^[+-]\d{4}$/),
})
export type Signature = z.output<typeof signatureSchema>

export const agentCommitSchema = z.object({
  author: signatureSchema,
  committer: signatureSchema,
  message: z.string().max(MAX_MESSAGE_CHARACTERS),
  /** Whether it was made with no change at all. */
  isEmpty: z.boolean(),
})
export type AgentCommit = z.output<typeof agentCommitSchema>

/** Oldest first, each commit followed by its changes. */
export const commitPartSchema = z.union([z.object({ commit: agentCommitSchema }), changeContentSchema])
export type CommitPart = z.output<typeof commitPartSchema>

export const commitsEndSchema = z.object({
  /** HEAD of the owner's repository when the baseline was copied or last synced. */
  base: z.string().optional(),
  notice: z.string().optional(),
})
export type CommitsEnd = z.output<typeof commitsEndSchema>

export const appliedSchema = z.object({
  /** What has changed in the folder, and of that what now holds the owner's own changes too. */
  files: z.array(z.string()),
  merged: z.array(z.string()),
  /** If one was asked for, and there was anything to commit. */
  branch: z.string().optional(),
  notices: z.array(z.string()),
})
export type Applied = z.output<typeof appliedSchema>
