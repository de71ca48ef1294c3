// Ghosts, their sessions and their messages, in the HTTP API. Clients import only the types.
import * as z from 'zod'
import { spendingSchema } from '../budget-api.js'
import { artifactSchema, progressSchema, sessionEventSchema } from '../events.js'
import { variablesSchema } from '../network-api.js'
import { backendNameSchema } from '../sandbox-api.js'
import { HARNESS_NAMES } from '../sandbox-names.js'
import { errorSchema } from '../schemas.js'
import { turnRequestSchema } from '../turn-api.js'
import { ghostSettingsSchema } from './settings.js'

export const ghostNameSchema = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[a-z0-9][a-z0-9_-]{0,39}$/, 'must be up to 40 letters, digits, dashes and underscores')
  .refine((name) => !['owner', 'hutch'].includes(name), 'is an address of the mail, and no name for a ghost')

/** The daemon keeps them in memory, for that ghost's unattended turns too. */
export const withVariables = z.strictObject({ variables: variablesSchema.default({}) })

export const spawnSchema = withVariables.extend({
  name: ghostNameSchema,
  /** Who it is. They become a part of its CLAUDE.md. */
  instructions: z.string().max(20_000).optional(),
  settings: ghostSettingsSchema.default({}),
})
export type Spawn = z.output<typeof spawnSchema>

export const ghostInfoSchema = z.object({
  name: z.string(),
  project: z.string(),
  /** `waiting` is for an approval. A `paused` one wakes by itself, and a `killed` one only when it is told to. */
  state: z.enum(['working', 'waiting', 'idle', 'paused', 'killed']),
  harness: z.enum(HARNESS_NAMES),
  /** Null until it has been given one, or has had a turn. */
  model: z.string().nullable(),
  backend: backendNameSchema,
  template: z.string(),
  timeZone: z.string(),
  /** As they were last read. What is absent has its default. */
  settings: ghostSettingsSchema,
  /** Holds ghost.yaml and vault/. Null for a caller with a key. */
  folder: z.string().nullable(),
  /** Null until it is next woken, if it has no session. */
  sessionId: z.string().nullable(),
  sandboxId: z.string().nullable(),
  /** How many messages wait for a turn. */
  queued: z.number(),
  unreadMail: z.number(),
  nextRunAt: z.string().nullable(),
  /** Since midnight in its time zone. */
  today: spendingSchema,
  /** Why its last turn could not be taken: a spent budget, say, or a refused key. */
  problem: errorSchema.nullable(),
  createdAt: z.string(),
  activeAt: z.string(),
})
export type GhostInfo = z.output<typeof ghostInfoSchema>

export const removedGhostSchema = z.object({
  id: z.string(),
  name: z.string(),
  removedAt: z.string(),
  folder: z.string().nullable(),
})
export type RemovedGhost = z.output<typeof removedGhostSchema>

/** `notices` say what has not taken effect, and what would make it. */
export const reloadedSchema = z.object({ ghost: ghostInfoSchema, notices: z.array(z.string()) })
export type Reloaded = z.output<typeof reloadedSchema>

export const upgradedSchema = z.object({ name: z.string(), error: errorSchema.nullable() })
export type Upgraded = z.output<typeof upgradedSchema>

export const sessionNameSchema = z
  .string()
  .trim()
  .regex(/^\P{Cc}{1,100}$/u, 'must be one line of up to 100 characters')

export const ghostSessionSchema = z.object({
  id: z.string(),
  name: z.string().nullable(),
  current: z.boolean(),
  harness: z.string(),
  messages: z.number(),
  /** The start of its first message. */
  preview: z.string(),
  createdAt: z.string(),
})
export type GhostSession = z.output<typeof ghostSessionSchema>

export const sendSchema = withVariables.extend({
  text: turnRequestSchema.shape.prompt,
  attachments: turnRequestSchema.shape.attachments,
  /** With `steer` it joins the running turn, if there is one and it has no attachments. */
  mode: z.enum(['queue', 'steer']).default('queue'),
  /** A second message with the same key is not taken: the answer is the first. */
  idempotencyKey: z.string().min(1).max(200).optional(),
})
export type Send = z.output<typeof sendSchema>

export const ghostMessageSchema = z.object({
  id: z.string(),
  ghost: z.string(),
  source: z.enum(['owner', 'schedule', 'mail', 'compaction']),
  /** Of one that is an urgent mail. */
  mailId: z.string().optional(),
  text: z.string(),
  /** Their names. */
  attachments: z.array(z.string()),
  state: z.enum(['queued', 'running', 'completed', 'cancelled', 'failed']),
  /** These two are null until it has a turn. */
  sessionId: z.string().nullable(),
  turn: z.number().nullable(),
  /** It joined the turn of another message, whose reply it shares. */
  steered: z.boolean(),
  /** The last thing that the ghost said, without what came before its tool calls. Empty until the turn is over. */
  reply: z.string(),
  artifacts: z.array(artifactSchema),
  error: errorSchema.nullable(),
  createdAt: z.string(),
})
export type GhostMessage = z.output<typeof ghostMessageSchema>

/** Progress while it waits or the ghost wakes, and the events of its turn. */
export const followedSchema = z.union([progressSchema, sessionEventSchema])
export type Followed = z.output<typeof followedSchema>

export const pendingApprovalSchema = z.object({
  id: z.string(),
  ghost: z.string(),
  messageId: z.string(),
  subject: z.enum(['command', 'tool', 'host']),
  /** A shell command, a tool with its arguments, or `host:port`. It is untrusted text. */
  command: z.string(),
  /** It is denied then. */
  expiresAt: z.string(),
})
export type PendingApproval = z.output<typeof pendingApprovalSchema>

export const verdictSchema = z.strictObject({
  approved: z.boolean(),
  /** With `session`, a host stays allowed for as long as the ghost's session lasts. */
  scope: z.enum(['once', 'session']).default('once'),
})
export type Verdict = z.output<typeof verdictSchema>
