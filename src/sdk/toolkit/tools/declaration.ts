// What the declarations of tools share.
import * as z from 'zod'
import { HutchError } from '../../../protocol/errors.js'
import type { ConnectionOptions } from '../../endpoint.js'
import type { Call } from '../call.js'
import type { Holdings } from '../holdings.js'
import { MAX_TEXT_BYTES } from '../printout.js'
import type { Tasks } from '../tasks.js'
import type { Annotations } from '../tool.js'

export interface Resources {
  connection: ConnectionOptions
  holdings: Holdings
  tasks: Tasks
}

export interface Declaration<Input extends z.ZodObject = z.ZodObject, Output extends z.ZodObject = z.ZodObject> {
  title: string
  description: string
  annotations: Annotations
  input: Input
  /** It must say everything, since some clients give their model this and none of a result's text. */
  output: Output
  run(input: z.output<Input>, call: Call, resources: Resources): Promise<z.input<Output>>
}

/** Gives `run` the types of `input` and `output`. */
export const declare = <Input extends z.ZodObject, Output extends z.ZodObject>(
  tool: Declaration<Input, Output>,
): Declaration => tool as Declaration

/** The reason of a call's signal when it is the whole toolkit that ends. */
export const CLOSED = new HutchError('cancelled', 'The toolkit is closed.', 'Open another.')

export const LOOKS = { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false }
export const ADDS = { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: false }
export const DESTROYS = { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false }
/** It does whatever it is told to, with whichever hosts its sandbox may reach. */
export const RUNS = { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true }

export const MAX_SECONDS = 3600

export const sandboxId = z.string().trim().max(100).optional().describe('Leave it out for the default sandbox.')

export const timeoutSeconds = z.number().positive().max(MAX_SECONDS).default(60)

export const waitSeconds = (usual: number) => z.number().min(0).max(MAX_SECONDS).default(usual)

export const inMs = (seconds: number): number => Math.ceil(seconds * 1000)

export const CUT = `Of each output the first and the last ${MAX_TEXT_BYTES / 2048} KiB are kept.`

export const printed = {
  stdout: z.string(),
  stderr: z.string(),
  truncated: z.boolean().describe('Whether a text was too long. It says there how much was cut.'),
}

export const envs = z.record(z.string(), z.string()).optional().describe('Environment variables.')
