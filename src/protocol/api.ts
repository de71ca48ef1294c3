// The bodies of the HTTP API for the daemon and for sessions. Clients import only the types.

import * as z from 'zod'
import { budgetSchema } from './budget-api.js'
import { progressSchema } from './events.js'
import { grantRequestSchema, variablesSchema } from './network-api.js'
import { backendNameSchema, LIMIT_SCHEMAS } from './sandbox-api.js'
import { envsSchema, leftOutSchema, MAX_TIMEOUT_MS } from './schemas.js'
import { servicesSchema, setUpSchema } from './template-api.js'
import { MODES } from './workspace.js'

export const daemonInfoSchema = z.object({
  pid: z.number(),
  /** Differs between any two builds of the daemon. */
  build: z.string(),
  /** How many sandboxes wait in the warm pool. */
  spares: z.number(),
  /** Whether no other request is open, no sandbox runs and no port is served. */
  idle: z.boolean(),
})
export type DaemonInfo = z.output<typeof daemonInfoSchema>

export const providerInfoSchema = z.object({
  name: z.string(),
  /** Any one of these holds its key. */
  keyVariables: z.array(z.string()),
  urlVariable: z.string().optional(),
  /** Where its key is kept, if not in a variable. */
  credential: z.string().optional(),
  defaultModel: z.string().optional(),
})
export const modelsInfoSchema = z.object({
  /** The `model` of config.yaml. */
  model: z.string().optional(),
  providers: z.array(providerInfoSchema),
  /** The further variables that the references of config.yaml need. */
  variables: z.array(z.string()).optional(),
})
export type ModelsInfo = z.output<typeof modelsInfoSchema>

export const checkSchema = z.object({
  name: z.string(),
  state: z.enum(['ok', 'pending', 'failed']),
  detail: z.string(),
  hint: z.string().optional(),
})
export type Check = z.output<typeof checkSchema>

export const setupReportSchema = z.object({
  checks: z.array(checkSchema),
  /** Debian's names for the packages that the next start needs and the host lacks. */
  missingPackages: z.array(z.string()),
})
export type SetupReport = z.output<typeof setupReportSchema>

export const pruneReportSchema = z.object({
  removed: z.array(z.object({ what: z.string(), bytes: z.number() })),
  freedBytes: z.number(),
  /** What the disks of sessions take. They are never pruned. */
  sessionBytes: z.number(),
})
export type PruneReport = z.output<typeof pruneReportSchema>

const modelName = z.string().min(1).max(256)

export const createSessionSchema = z.object({
  /** A label for the client's folder. The daemon never opens it. */
  dir: z.string().min(1).max(4096),
  model: modelName.optional(),
  harness: z.enum(['builtin']).optional(),
  backend: backendNameSchema.optional(),
  sudo: z.boolean().optional(),
  budget: budgetSchema.optional(),
  template: z.string().max(256).optional(),
  ...z.object(LIMIT_SCHEMAS).partial().shape,
  envs: envsSchema.optional(),
  /** It runs once the source has been copied in, and the services start after it. */
  setup: setUpSchema.optional(),
  services: servicesSchema.optional(),
  ...grantRequestSchema.shape,
})
export type CreateSession = z.output<typeof createSessionSchema>

export const sessionInfoSchema = z.object({
  id: z.string(),
  sandboxId: z.string(),
  dir: z.string(),
  model: z.string().nullable(),
  harness: z.string(),
  backend: backendNameSchema,
  /** The session that it was forked from. */
  parentId: z.string().nullable(),
  createdAt: z.string(),
})
export type SessionInfo = z.output<typeof sessionInfoSchema>

export const checkpointInfoSchema = z.object({
  /** It has the files and the conversation as they were after this turn. 0 is before the first. */
  turn: z.number(),
  /** The start of that turn's message. */
  prompt: z.string(),
  /** Whether the conversation stands here now. */
  current: z.boolean(),
  createdAt: z.string(),
})
export type CheckpointInfo = z.output<typeof checkpointInfoSchema>

export const holdSchema = z.object({ holdId: z.string(), session: sessionInfoSchema })
export type Hold = z.output<typeof holdSchema>

export const holdMessageSchema = z.union([progressSchema, holdSchema])
export type HoldMessage = z.output<typeof holdMessageSchema>

export const turnRequestSchema = z.object({
  prompt: z.string().max(1_000_000).regex(/\S/, 'must not be empty'),
  model: modelName.optional(),
  maxSteps: z.number().int().positive().max(10_000).optional(),
  timeoutMs: z.number().int().positive().max(MAX_TIMEOUT_MS).optional(),
  variables: variablesSchema,
  /** Whether a connection that no rule allows becomes an approval. */
  askHosts: z.boolean().optional(),
})
export type TurnRequest = z.output<typeof turnRequestSchema>

export const answerSchema = z.object({
  approved: z.boolean(),
  /** With `session`, an approved host stays allowed. */
  scope: z.enum(['once', 'session']).default('once'),
})
export type Answer = z.output<typeof answerSchema>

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
