import type { z } from 'zod'

export interface Outcome {
  output: string
  isError: boolean
}

export interface Tool<Input = unknown> {
  name: string
  description: string
  input: z.ZodType<Input>
  /** Whether it can change files. */
  writes: boolean
  /** The shell command that the owner must approve first. */
  commandToApprove?(input: Input): string
  run(input: Input, signal: AbortSignal): Promise<Outcome>
}

/** A failure whose message is written for the model. */
export class ToolError extends Error {}

export const defineTool = <Input>(tool: Tool<Input>): Tool<Input> => tool

export const success = (output: string): Outcome => ({ output, isError: false })
