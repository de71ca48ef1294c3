import type { Callable, ToolDefinition, ToolResult } from '../tool.js'

type ModelOutput =
  | { type: 'text' | 'error-text'; value: string }
  | {
      type: 'content'
      value: ({ type: 'text'; text: string } | { type: 'image-data'; data: string; mediaType: string })[]
    }

/** A Standard Schema that passes everything, since the toolkit checks a call itself and tells the model what is wrong. */
const schemaOf = ({ inputSchema }: ToolDefinition) => ({
  '~standard': {
    version: 1 as const,
    vendor: 'hutch',
    validate: (value: unknown) => ({ value }),
    jsonSchema: { input: () => structuredClone(inputSchema), output: () => structuredClone(inputSchema) },
  },
})

/** A tool as the package `ai` takes one. That package is not needed in order to make it. */
export interface AiTool {
  title: string
  description: string
  inputSchema: ReturnType<typeof schemaOf>
  strict: false
  execute(input: unknown, options: { abortSignal?: AbortSignal | undefined }): Promise<ToolResult>
  toModelOutput(options: { output: ToolResult }): ModelOutput
}

function toModelOutput({ output: { text, images, error } }: { output: ToolResult }): ModelOutput {
  if (images.length === 0) return { type: error ? 'error-text' : 'text', value: text }
  const pictures = images.map(({ base64, mediaType }) => ({ type: 'image-data' as const, data: base64, mediaType }))
  return { type: 'content', value: [{ type: 'text', text }, ...pictures] }
}

export function forAi(toolkit: Callable): Record<string, AiTool> {
  const toolOf = (definition: ToolDefinition): AiTool => ({
    title: definition.title,
    description: definition.description,
    inputSchema: schemaOf(definition),
    strict: false,
    execute: (input, { abortSignal }) => toolkit.call(definition.name, input, { signal: abortSignal }),
    toModelOutput,
  })
  return Object.fromEntries(toolkit.definitions.map((definition) => [definition.name, toolOf(definition)]))
}
