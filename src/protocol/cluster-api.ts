// What gateways and workers say to each other. Only a gateway ever calls, and only with the cluster's secret.
import * as z from 'zod'
import { mailSchema } from './ghosts/mail-api.js'
import { keyInfoSchema, projectReportSchema } from './project-api.js'

/** A worker serves the URLs of sandboxes on these ports, and a gateway leads nowhere else. */
export const URL_PORTS: [first: number, last: number] = [20_000, 20_999]

/** The wildcard domain that a gateway is reached by. */
export const DOMAIN_HEADER = 'x-hutch-domain'

/** Asks only whether a signed URL is this worker's. */
export const PROBE_HEADER = 'x-hutch-probe'

const addressSchema = z.object({ id: z.string(), name: z.string(), project: z.string() })

export const clusterKeySchema = keyInfoSchema.extend({ hash: z.string(), ghostId: z.string().nullable() })
export type ClusterKey = z.output<typeof clusterKeySchema>

/** A template or a snapshot. Of those with one name, the latest counts. */
export const imageSchema = z.object({
  kind: z.enum(['template', 'snapshot']),
  project: z.string(),
  name: z.string(),
  madeAt: z.number(),
})
export type NamedImage = z.output<typeof imageSchema>

/** A mail, as the worker that sends this has it. */
export const parcelSchema = z.object({
  mail: mailSchema,
  project: z.string(),
  senderId: z.string(),
  recipients: z.array(z.object({ id: z.string(), name: z.string(), isUnread: z.boolean() })),
})
export type Parcel = z.output<typeof parcelSchema>

/** What a worker needs to know of the rest of the cluster. */
export const rosterSchema = z.object({
  /** Of the Kubernetes objects that it was read from. */
  version: z.number(),
  keys: z.array(clusterKeySchema),
  /** `inUse` is what the other workers have. */
  projects: z.array(projectReportSchema.omit({ total: true })),
  /** By worker, for those that this gateway has heard from. */
  ghosts: z.record(z.string(), z.array(addressSchema)),
  /** Any copy of these that is no later is to be removed. */
  obsolete: z.array(imageSchema),
})
export type Roster = z.output<typeof rosterSchema>

export const workerStatusSchema = z.object({
  /** As its ids begin. */
  worker: z.string(),
  hasRoom: z.boolean(),
  /** From 0 to 1: the larger of its shares of sandboxes and of memory in use. */
  load: z.number(),
  projects: z.array(projectReportSchema),
  images: z.array(imageSchema),
  ghosts: z.array(addressSchema),
  /** The names of those in its trash. */
  removedGhosts: z.array(z.string()),
  outbox: z.array(z.object({ seq: z.number(), to: z.string(), parcel: parcelSchema })),
})
export type WorkerStatus = z.output<typeof workerStatusSchema>

/** Three hex digits, from the number that a name such as `hutch-worker-2` ends in. */
export function prefixOf(workerName: string): string | undefined {
  const ordinal = Number(/(?:^|-)(\d{1,4})$/.exec(workerName)?.[1])
  return ordinal < 4096 ? ordinal.toString(16).padStart(3, '0') : undefined
}

/** Whose an id is, or a start of one. Those of the Agents API have a kind and a time in front. */
export const workerOf = (id: string): string =>
  (id.includes('_') ? id.slice(-15, -12) : id.trim().slice(0, 3)).toLowerCase()
