// The bodies of the HTTP API for projects, their keys and their use of the host. Clients import only the types.
import * as z from 'zod'
import { nameSchema } from './schemas.js'

const quota = z.number().int().nonnegative().nullable()

/** Null is no quota. Sandboxes and memory count while they run, and disks for as long as they exist. */
const quotasSchema = z.strictObject({ sandboxes: quota, memoryMiB: quota, diskMiB: quota })
export type Quotas = z.output<typeof quotasSchema>

export const quotaChangeSchema = quotasSchema.partial()

export const projectReportSchema = z.object({
  name: z.string(),
  quotas: quotasSchema,
  inUse: z.object({ sandboxes: z.number(), memoryMiB: z.number(), diskMiB: z.number() }),
  total: z.object({ sandboxesCreated: z.number(), sandboxSeconds: z.number(), memoryMiBSeconds: z.number() }),
})
export type ProjectReport = z.output<typeof projectReportSchema>

export const createKeySchema = z.strictObject({
  /** Default: that of `ghost`, or else `default`. */
  project: nameSchema.optional(),
  name: z.string().trim().max(100).default(''),
  /** The one ghost that it reaches. */
  ghost: z.string().trim().toLowerCase().min(1).max(100).optional(),
  readOnly: z.boolean().default(false),
  expiresInMs: z
    .number()
    .int()
    .positive()
    .max(3660 * 86_400_000)
    .optional(),
})
export type KeyRequest = z.input<typeof createKeySchema>

export const keyInfoSchema = z.object({
  id: z.string(),
  name: z.string(),
  project: z.string(),
  ghost: z.string().nullable(),
  readOnly: z.boolean(),
  expiresAt: z.string().nullable(),
  createdAt: z.string(),
})
export type KeyInfo = z.output<typeof keyInfoSchema>

export const newKeySchema = keyInfoSchema.extend({ /** Shown only this once. */ key: z.string() })
export type NewKey = z.output<typeof newKeySchema>
