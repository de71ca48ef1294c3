// Every call that crosses the channel, declared once for both of its ends.

import * as z from 'zod'
import {
  cellEndSchema,
  cellOutputSchema,
  cellSchema,
  codeContextSchema,
  contextIdSchema,
  contextRequestSchema,
} from './code-schemas.js'
import {
  commandInfoSchema,
  commandOriginSchema,
  commandOutputSchema,
  commandRequestSchema,
  exitSchema,
  pidSchema,
  signalSchema,
  terminalSizeSchema,
} from './command-schemas.js'
import {
  atPathSchema,
  closeWatchMessageSchema,
  fileDetailsSchema,
  fileEntrySchema,
  inspectRequestSchema,
  listRequestSchema,
  makeRequestSchema,
  moveRequestSchema,
  searchRequestSchema,
  searchResultSchema,
  transferPartSchema,
  transferResultSchema,
  watchMessageSchema,
  watchRequestSchema,
  writeRequestSchema,
} from './file-schemas.js'
import { PARCEL_BYTES } from './hatch.js'
import { destinationSchema, guestNetworkSchema } from './network-api.js'
import { LARGE_HEAD_BYTES } from './packets.js'
import type { Operation } from './peer.js'
import { metricsSchema, tunnelMessageSchema } from './sandbox-api.js'
import { commandSchema, envsSchema, guestPathSchema, portSchema, toolDefinitionSchema, userSchema } from './schemas.js'
import { workspaceOperations } from './workspace-operations.js'

const nothing = z.null()
const large = { headBytes: LARGE_HEAD_BYTES }
const ofCommand = z.object({ pid: pidSchema })
/** With `fromNow`, what a running command has written so far is left out. */
const attachment = ofCommand.extend({ fromNow: z.boolean().optional() })
const ofContext = z.object({ contextId: contextIdSchema })
const settings = z.object({ envs: envsSchema, network: guestNetworkSchema })
const awakening = settings.extend({
  nowMs: z.number(),
  hostname: z.string(),
  sudo: z.boolean(),
  cwd: guestPathSchema,
  user: userSchema.optional(),
})

/** The length of the next parcel in the hatch, or null for bytes that are in the packet itself. */
const parcel = z.number().int().min(1).max(PARCEL_BYTES).nullable()

/** What the host asks of the guest. */
export const guestOperations = {
  /** Runs the agent's hot code once, so that a snapshot holds it compiled. */
  'machine.warm': { request: nothing, result: nothing },
  /** The first call after a restore: sets the clock, takes the input as entropy, and moves onto the sandbox's disk. */
  'machine.start': { request: awakening, input: nothing, result: nothing },
  /** Brings the disk to rest, so that it can be copied. */
  'machine.freeze': { request: nothing, result: nothing },
  /** Undoes that, here or in a copy. Like `machine.start`, it gives the time, entropy and an identity. */
  'machine.resume': { request: awakening, input: nothing, result: nothing },
  /** Changes the settings of a running machine. Returns the allowed addresses that it cannot listen on. */
  'machine.configure': { request: settings, result: z.array(destinationSchema).max(2000) },
  'machine.sync': { request: nothing, result: nothing },
  /** A guest that shares the host's disk cannot tell how much of it is its own. */
  'machine.metrics': { request: nothing, result: metricsSchema.partial({ diskUsedMiB: true }) },

  'files.list': { request: listRequestSchema, result: z.array(fileEntrySchema), limits: large },
  'files.stat': { request: atPathSchema, result: fileEntrySchema },
  'files.inspect': { request: inspectRequestSchema, result: z.array(fileDetailsSchema), limits: large },
  'files.exists': { request: atPathSchema, result: z.boolean() },
  'files.read': { request: atPathSchema, output: nothing, result: nothing },
  'files.write': { request: writeRequestSchema, input: nothing, result: nothing },
  /** The same two, through the hatch. The receiver answers each parcel with a packet, which frees its slot. */
  'hatch.read': { request: atPathSchema, input: nothing, output: parcel, result: nothing },
  'hatch.write': { request: writeRequestSchema, input: parcel, output: nothing, result: nothing },
  /** These two return whether there was anything to do. */
  'files.mkdir': { request: makeRequestSchema, result: z.boolean() },
  'files.remove': { request: atPathSchema, result: z.boolean() },
  'files.move': { request: moveRequestSchema, result: nothing },
  'files.search': { request: searchRequestSchema, result: searchResultSchema, limits: large },
  /** Ends when the folder is gone. */
  'files.watch': { request: watchRequestSchema, output: watchMessageSchema, result: nothing },
  'files.watchClosely': { request: watchRequestSchema, output: closeWatchMessageSchema, result: nothing },
  'files.download': { request: atPathSchema, output: transferPartSchema, result: nothing },
  'files.upload': { request: atPathSchema, input: transferPartSchema, result: transferResultSchema, limits: large },

  /** These two last until the command has exited. */
  'commands.start': { request: commandRequestSchema, output: commandOutputSchema, result: exitSchema },
  'commands.attach': { request: attachment, output: commandOutputSchema, result: exitSchema },
  'commands.list': { request: nothing, result: z.array(commandInfoSchema), limits: large },
  'commands.origins': { request: nothing, result: z.array(commandOriginSchema), limits: large },
  /** Passes the input on to its stdin, and then closes that if `end` says so. */
  'commands.write': { request: ofCommand.extend({ end: z.boolean() }), input: nothing, result: nothing },
  'commands.resize': { request: ofCommand.extend(terminalSizeSchema.shape), result: nothing },
  /** These two return whether it was still running. */
  'commands.signal': { request: ofCommand.extend({ signal: signalSchema }), result: z.boolean() },
  'commands.kill': { request: ofCommand, result: z.boolean() },

  /** Giving this call up interrupts the cell. */
  'code.run': { request: cellSchema, output: cellOutputSchema, result: cellEndSchema, limits: large },
  'code.create': { request: contextRequestSchema, result: codeContextSchema },
  'code.list': { request: nothing, result: z.array(codeContextSchema) },
  'code.interrupt': { request: ofContext, result: nothing },
  'code.restart': { request: ofContext, result: nothing },
  'code.remove': { request: ofContext, result: nothing },

  /** One TCP connection to the guest's loopback. */
  'ports.connect': {
    request: z.object({ port: portSchema }),
    input: nothing,
    output: tunnelMessageSchema,
    result: nothing,
  },

  ...workspaceOperations,

  /** Runs the builtin harness until the model asks for no more tools. `model` is an alias. */
  'harness.turn': {
    request: z.object({
      model: z.string(),
      sudo: z.boolean(),
      /** For the model to know: the rules of its network, and the hosts of each secret. */
      allow: z.array(z.string()),
      secrets: z.record(z.string(), z.array(z.string())),
      asksOwner: z.boolean(),
      /** The host says who the agent is, and what its workspace is for. */
      isBriefed: z.boolean().optional(),
    }),
    result: nothing,
  },
} satisfies Record<string, Operation>

const connection = { input: nothing, output: tunnelMessageSchema.exclude(['open']), result: nothing }
export type Connecting = typeof connection & Pick<Operation, 'request'>

const callId = z.string().max(256)

/** What the guest may ask of the host during a turn. */
const turnOperations = {
  /** Has the model continue the conversation, which the host holds. A call's `input` is JSON as the model wrote it. */
  'model.generate': {
    request: z.object({
      model: z.string().max(64),
      system: z.string().max(200_000),
      tools: z.array(toolDefinitionSchema).max(128),
    }),
    result: z.array(z.object({ callId, name: z.string(), input: z.string(), onHost: z.boolean() })),
    limits: { headBytes: 4 * 1024 * 1024 },
  },
  'approval.ask': { request: z.object({ callId, command: commandSchema }), result: z.boolean() },
  'tool.report': {
    request: z.object({ callId, output: z.string().max(100_000), isError: z.boolean() }),
    result: nothing,
  },
  /** Has the host run a call that is `onHost`, as the model wrote it, and keep the result. */
  'tool.delegate': { request: z.object({ callId }), result: nothing },
  /** One TCP connection to the relay, for any other harness. */
  'relay.connect': { request: nothing, ...connection },
} satisfies Record<string, Operation>

/** What it may ask at any time. */
const egressOperations = {
  /** The ports of a name that are worth a try. The name is not resolved. */
  'egress.lookup': { request: z.object({ name: z.string().max(300) }), result: z.array(portSchema) },
  /** One TCP connection: to a destination, or with null to an HTTP proxy. */
  'egress.connect': { request: destinationSchema.nullable(), ...connection },
} satisfies Record<string, Operation>

export const hostOperations = { ...turnOperations, ...egressOperations }

export type TurnOperations = typeof turnOperations
export type EgressOperations = typeof egressOperations
export type GuestOperations = typeof guestOperations
export type HostOperations = typeof hostOperations
