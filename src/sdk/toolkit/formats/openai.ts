import type { Callable, CallOptions, ToolDefinition, ToolImage } from '../tool.js'

interface ChatCall {
  type: 'function'
  id: string
  function: { name: string; arguments: string }
}

type ChatMessage =
  | { role: 'tool'; tool_call_id: string; content: string }
  | { role: 'user'; content: ({ type: 'text'; text: string } | { type: 'image_url'; image_url: { url: string } })[] }

interface FunctionCall {
  type: 'function_call'
  call_id: string
  name: string
  arguments: string
}

interface FunctionCallOutput {
  type: 'function_call_output'
  call_id: string
  output: string | ({ type: 'input_text'; text: string } | { type: 'input_image'; image_url: string })[]
}

const isChatCall = (call: { type: string }): call is ChatCall => call.type === 'function'
const isFunctionCall = (item: { type: string }): item is FunctionCall => item.type === 'function_call'

const urlOf = ({ mediaType, base64 }: ToolImage): string => `data:${mediaType};base64,${base64}`

/** A strict function can have no optional argument. */
const functionOf = ({ name, description, inputSchema }: ToolDefinition) => ({
  name,
  description,
  parameters: inputSchema,
  strict: false,
})

export const forOpenAiChat = (toolkit: Callable) => ({
  tools: toolkit.definitions.map((tool) => ({ type: 'function' as const, function: functionOf(tool) })),

  /** Runs the calls of a choice's message in their order, and gives the messages that follow it: none if it made no call. */
  async answer(reply: { tool_calls?: { type: string }[] | null }, options?: CallOptions): Promise<ChatMessage[]> {
    const results: ChatMessage[] = []
    // Here only a user's message can hold an image, and none may come between the results.
    const pictures: ChatMessage[] = []
    for (const { id, function: called } of (reply.tool_calls ?? []).filter(isChatCall)) {
      const { text, images } = await toolkit.call(called.name, called.arguments, options)
      results.push({ role: 'tool', tool_call_id: id, content: text })
      const parts = images.map((image) => ({ type: 'image_url' as const, image_url: { url: urlOf(image) } }))
      if (parts.length > 0)
        pictures.push({ role: 'user', content: [{ type: 'text', text: `The images of the call ${id}:` }, ...parts] })
    }
    return [...results, ...pictures]
  },
})

export const forOpenAiResponses = (toolkit: Callable) => ({
  tools: toolkit.definitions.map((tool) => ({ type: 'function' as const, ...functionOf(tool) })),

  /** Runs the calls of a response in their order, and gives the items of the next input: none if it made no call. */
  async answer(reply: { output: { type: string }[] }, options?: CallOptions): Promise<FunctionCallOutput[]> {
    const outputs: FunctionCallOutput[] = []
    for (const { call_id, name, arguments: input } of reply.output.filter(isFunctionCall)) {
      const { text, images } = await toolkit.call(name, input, options)
      const parts = images.map((image) => ({ type: 'input_image' as const, image_url: urlOf(image) }))
      outputs.push({
        type: 'function_call_output',
        call_id,
        output: parts.length > 0 ? [{ type: 'input_text', text }, ...parts] : text,
      })
    }
    return outputs
  },
})
