// Tools for the model that run in the SDK's own process.
import type * as z from 'zod'
import { HutchError } from '../protocol/errors.js'
import type { Outcome, TurnTerms } from '../protocol/turn-api.js'

export interface ToolContext {
  sessionId: string
  /** Aborts when the turn ends. */
  signal: AbortSignal
}

export interface Tool<Input = unknown> {
  description: string
  /** A zod object. The model's arguments have been checked against it by the time that `run` gets them. */
  input: z.ZodType<Input>
  /** Whether each call needs an approval first. */
  ask?: boolean
  /** What is not text goes to the model as JSON. So does the message of what it throws. */
  run(input: Input, context: ToolContext): unknown
}

/** The model knows each tool as `pack__tool`. */
export interface ToolPack {
  name: string
  tools: Record<string, Tool>
}

/** Gives `run` the type of `input`. */
export const defineTool = <Input>(tool: Tool<Input>): Tool<Input> => tool

const MAX_OUTPUT_CHARACTERS = 1_000_000

const entriesOf = (packs: ToolPack[]): [string, Tool][] =>
  packs.flatMap(({ name, tools }) =>
    Object.entries(tools).map(([key, tool]): [string, Tool] => [`${name}__${key}`, tool]),
  )

export async function declarationsOf(packs: ToolPack[]): Promise<TurnTerms['tools']> {
  if (packs.length === 0) return undefined
  const { toJSONSchema } = await import('zod')
  return entriesOf(packs).map(([name, { description, input, ask = false }]) => {
    try {
      const { $schema: _, ...inputSchema } = toJSONSchema(input, { io: 'input' })
      if (inputSchema.type !== 'object') throw new Error('It is not an object.')
      return { name, description, inputSchema, ask }
    } catch (error) {
      const message = `The input of the tool ${name} has no JSON Schema. ${HutchError.from(error).message}`
      throw new HutchError('invalid_argument', message, 'Give it a z.object of zod 4, with only what JSON can hold.')
    }
  })
}

export async function runTool(packs: ToolPack[], name: string, input: unknown, context: ToolContext): Promise<Outcome> {
  try {
    const tool = new Map(entriesOf(packs)).get(name) as Tool
    const parsed = await tool.input.safeParseAsync(input)
    if (!parsed.success)
      throw new Error(`The arguments do not fit:\n${(await import('zod')).prettifyError(parsed.error)}`)
    const value = await tool.run(parsed.data, context)
    const output = typeof value === 'string' ? value : (JSON.stringify(value) ?? 'Done.')
    return { output: output.slice(0, MAX_OUTPUT_CHARACTERS), isError: false }
  } catch (error) {
    return { output: HutchError.from(error).message.slice(0, MAX_OUTPUT_CHARACTERS), isError: true }
  }
}
