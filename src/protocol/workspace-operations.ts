import * as z from 'zod'
import { LARGE_HEAD_BYTES } from './packets.js'
import type { Operation } from './peer.js'
import { leftOutSchema } from './schemas.js'
import { MAX_FILE_BYTES, MAX_PATH_BYTES, MODES } from './workspace.js'

const nothing = z.null()
const large = { headBytes: LARGE_HEAD_BYTES }
const treePath = z.string().max(MAX_PATH_BYTES)

/** Changes whenever a file may have, and means nothing to the host. An empty stamp matches no file. */
const stamp = z.string().max(100)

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
} satisfies Record<string, Operation>
