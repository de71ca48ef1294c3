import * as z from 'zod'
import { agentCommitSchema, changeContentSchema } from './diff-api.js'
import { LARGE_HEAD_BYTES } from './packets.js'
import type { Operation } from './peer.js'
import { leftOutSchema, objectIdSchema, sourceContextSchema } from './schemas.js'
import { MAX_FILE_BYTES, MAX_PATH_BYTES, MAX_TREE_FILES, MODES } from './workspace.js'

const nothing = z.null()
const large = { headBytes: LARGE_HEAD_BYTES }
const treePath = z.string().max(MAX_PATH_BYTES)

/** Changes whenever a file may have, and means nothing to the host. An empty stamp matches no file. */
const stamp = z.string().max(100)

const syncId = z.string().max(100)
const twoFiles = { ...large, bodyBytes: 2 * MAX_FILE_BYTES }
const mode = z.enum(MODES).nullable()

/** Why the guest's git could not do its part. */
const trouble = z.string().max(1000).optional()

/** What the host asks of a session's copy of its folder. */
export const workspaceOperations = {
  /** Makes the source copy the workspace. */
  'workspace.mount': { request: nothing, result: nothing },
  /** The same, on a disk that has had another source. What was added beside that one stays. */
  'workspace.replace': { request: nothing, result: nothing },
  /** Sends back what differs from the source. The request has the stamps of all that was sent back before. */
  'workspace.capture': {
    request: z.array(z.tuple([treePath, stamp])),
    output: z.discriminatedUnion('state', [
      // `ignored` is for a file that was sent back before, and that an ignore rule covers now.
      z.object({ state: z.literal('present'), path: treePath, mode: z.enum(MODES), stamp, ignored: z.boolean() }),
      z.object({ state: z.literal('gone'), path: treePath, stamp }),
      leftOutSchema.extend({ state: z.literal('left-out') }),
    ]),
    result: nothing,
    limits: { ...large, bodyBytes: MAX_FILE_BYTES },
  },
  /** The last sync that this disk has had. A rewind or a fork may have gone back before others. */
  'workspace.synced': { request: nothing, result: syncId.nullable() },
  /** Merges the owner's changes in, unless there are conflicts, and brings the repository up to `tip`. */
  'workspace.sync': {
    request: z.object({
      id: syncId,
      context: sourceContextSchema,
      /** The commit that has the new baseline. */
      tip: objectIdSchema,
      /** New commits whose parents were not given. */
      shallow: z.array(objectIdSchema),
    }),
    input: z.union([changeContentSchema, z.object({ packFile: z.string() })]),
    result: z.object({
      conflicts: z.array(z.object({ path: treePath, reason: z.string().max(8192) })).max(MAX_TREE_FILES),
      merged: z.array(treePath).max(MAX_TREE_FILES),
      trouble,
    }),
    limits: twoFiles,
  },
  /** The commits that were made here, oldest first, each followed by its changes with the bytes of both versions. */
  'workspace.commits': {
    request: nothing,
    output: z.union([
      z.object({ commit: agentCommitSchema }),
      z.object({ path: treePath, before: mode, after: mode, beforeBytes: z.number().int().nonnegative() }),
    ]),
    result: z.object({ trouble }),
    limits: twoFiles,
  },
} satisfies Record<string, Operation>
