// Every call that crosses the channel, declared once for both of its ends.
import { z } from 'zod'
import type { Operation } from './peer.js'
import {
  commandSchema,
  fileEntrySchema,
  guestPathSchema,
  leftOutSchema,
  runOutputSchema,
  runRequestSchema,
  runResultSchema,
  toolDefinitionSchema,
} from './schemas.js'
import { MAX_FILE_BYTES, MAX_PATH_BYTES, MODES } from './workspace.js'

const nothing = z.null()
const LARGE_HEAD = 32 * 1024 * 1024
const treePath = z.string().max(MAX_PATH_BYTES)

/** Changes whenever a file may have, and means nothing to the host. An empty stamp matches no file. */
const stamp = z.string().max(100)

/** What the host asks of the guest. */
export const guestOperations = {
  /** Runs the agent's hot code once, so that a snapshot holds it compiled. */
  'machine.warm': { request: nothing, result: nothing },
  /** The first call after a restore: sets the clock, takes the input as entropy, and moves onto the sandbox's disk. */
  'machine.start': {
    request: z.object({ nowMs: z.number(), hostname: z.string(), sudo: z.boolean() }),
    input: nothing,
    result: nothing,
  },
  'machine.sync': { request: nothing, result: nothing },

  'files.list': {
    request: z.object({ path: guestPathSchema }),
    result: z.array(fileEntrySchema),
    limits: { headBytes: LARGE_HEAD },
  },
  'files.read': { request: z.object({ path: guestPathSchema }), output: nothing, result: nothing },
  'files.write': { request: z.object({ path: guestPathSchema }), input: nothing, result: nothing },

  /** The input is the command's stdin. */
  'commands.run': { request: runRequestSchema, input: nothing, output: runOutputSchema, result: runResultSchema },

  /** Mounts the source disk, under a writable layer, as the workspace. */
  'workspace.mount': { request: nothing, result: nothing },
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
    limits: { headBytes: LARGE_HEAD, bodyBytes: MAX_FILE_BYTES },
  },

  /** Runs the builtin harness until the model asks for no more tools. `model` is an alias. */
  'harness.turn': { request: z.object({ model: z.string(), sudo: z.boolean() }), result: nothing },
} satisfies Record<string, Operation>

const callId = z.string().max(256)

/** What the guest may ask of the host, during a turn. */
export const hostOperations = {
  /** Has the model continue the conversation, which the host holds. A call's `input` is JSON as the model wrote it. */
  'model.generate': {
    request: z.object({
      model: z.string().max(64),
      system: z.string().max(200_000),
      tools: z.array(toolDefinitionSchema).max(128),
    }),
    result: z.array(z.object({ callId, name: z.string(), input: z.string() })),
    limits: { headBytes: 4 * 1024 * 1024 },
  },
  'approval.ask': { request: z.object({ callId, command: commandSchema }), result: z.boolean() },
  'tool.report': {
    request: z.object({ callId, output: z.string().max(100_000), isError: z.boolean() }),
    result: nothing,
  },
} satisfies Record<string, Operation>

export type GuestOperations = typeof guestOperations
export type HostOperations = typeof hostOperations
