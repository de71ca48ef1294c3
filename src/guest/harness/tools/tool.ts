import type { z } from 'zod'
import type { SourceContext } from '../../../protocol/schemas.js'
import type { BackgroundCommands } from '../background/commands.js'

export interface Outcome {
  output: string
  isError: boolean
  /** The files that it read or patched. */
  paths?: string[]
}

export interface ToolContext {
  signal: AbortSignal
  source: SourceContext
  background: BackgroundCommands
}

export interface Tool<Input = unknown> {
  name: string
  description: string
  input: z.ZodType<Input>
  /** Whether it can change files. */
  writes: boolean
  /** The shell command that the owner must approve first. */
  commandToApprove?(input: Input): string | undefined
  run(input: Input, context: ToolContext): Promise<Outcome>
}

/** A failure whose message is written for the model. */
export class ToolError extends Error {}

export const defineTool = <Input>(tool: Tool<Input>): Tool<Input> => tool

export const success = (output: string, paths: string[] = []): Outcome => ({ output, isError: false, paths })
