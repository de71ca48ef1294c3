import type { Callable, CallOptions, ToolImage } from '../tool.js'

interface ToolUse {
  type: 'tool_use'
  id: string
  name: string
  input: unknown
}

interface ToolResultBlock {
  type: 'tool_result'
  tool_use_id: string
  is_error: boolean
  content: (
    | { type: 'text'; text: string }
    | { type: 'image'; source: { type: 'base64'; media_type: ToolImage['mediaType']; data: string } }
  )[]
}

const isToolUse = (block: { type: string }): block is ToolUse => block.type === 'tool_use'

export const forAnthropic = (toolkit: Callable) => ({
  tools: toolkit.definitions.map(({ name, description, inputSchema }) => ({
    name,
    description,
    input_schema: inputSchema,
  })),

  /** Runs the calls of a reply in their order, and gives the messages that follow it: none if it made no call. */
  async answer(
    reply: { content: { type: string }[] },
    options?: CallOptions,
  ): Promise<{ role: 'user'; content: ToolResultBlock[] }[]> {
    const content: ToolResultBlock[] = []
    for (const { id, name, input } of reply.content.filter(isToolUse)) {
      const { text, images, error } = await toolkit.call(name, input, options)
      const pictures = images.map(({ mediaType, base64 }) => ({
        type: 'image' as const,
        source: { type: 'base64' as const, media_type: mediaType, data: base64 },
      }))
      content.push({
        type: 'tool_result',
        tool_use_id: id,
        is_error: error !== undefined,
        content: [{ type: 'text', text }, ...pictures],
      })
    }
    return content.length > 0 ? [{ role: 'user', content }] : []
  },
})
