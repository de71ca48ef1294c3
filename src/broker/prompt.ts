import type { LanguageModelV3Message, LanguageModelV3Prompt, SharedV3ProviderOptions } from '@ai-sdk/provider'
import { argumentsOf, type Message, type Part, wordsOf } from './conversation.js'

type AssistantContent = Extract<LanguageModelV3Message, { role: 'assistant' }>['content']

export interface PromptOptions {
  /** The model that will read it. Thinking and seals are good only for the one that made them. */
  model: string
  cacheMark: SharedV3ProviderOptions | undefined
}

export function toPrompt(
  system: string,
  messages: Message[],
  { model, cacheMark }: PromptOptions,
): LanguageModelV3Prompt {
  const prompt: LanguageModelV3Prompt = [
    { role: 'system', content: system.toWellFormed() },
    ...withSafeIds(messages, model).flatMap((message) => convert(message, model)),
  ]
  // After the tools and the system prompt, where the last request ended, and where this one does.
  const marks = [0, prompt.findLastIndex(({ role }) => role === 'assistant') - 1, prompt.length - 1]
  return prompt.map((message, at) =>
    cacheMark && marks.includes(at) ? { ...message, providerOptions: cacheMark } : message,
  )
}

/** Another model's call ids may repeat, or hold characters that this provider refuses, so they are replaced. */
function withSafeIds(messages: Message[], model: string): Message[] {
  const replaced = new Map<string, string>()
  return messages.map((message, at) => {
    if (message.role === 'tool') return { ...message, callId: replaced.get(message.callId) ?? message.callId }
    replaced.clear()
    if (message.role === 'user' || message.model === model) return message
    const parts = message.parts.map((part, index) => {
      if (part.type !== 'call') return part
      replaced.set(part.callId, `call_${at}_${index}`)
      return { ...part, callId: `call_${at}_${index}` }
    })
    return { ...message, parts }
  })
}

function convert(message: Message, model: string): LanguageModelV3Message[] {
  switch (message.role) {
    case 'user': {
      const images = (message.images ?? []).map(({ mediaType, base64 }) => ({
        type: 'file' as const,
        mediaType,
        data: base64,
      }))
      return [{ role: 'user', content: [...images, { type: 'text', text: wordsOf(message).toWellFormed() }] }]
    }
    case 'assistant': {
      const content = message.parts.flatMap((part) => convertPart(part, message.model === model))
      return content.some(({ type }) => type !== 'reasoning') ? [{ role: 'assistant', content }] : []
    }
    case 'tool': {
      const output = { type: message.isError ? 'error-text' : 'text', value: message.output.toWellFormed() } as const
      return [
        {
          role: 'tool',
          content: [{ type: 'tool-result', toolCallId: message.callId, toolName: message.name, output }],
        },
      ]
    }
  }
}

function convertPart(part: Part, isOwn: boolean): AssistantContent {
  const providerOptions = isOwn ? part.seal : undefined
  switch (part.type) {
    case 'text':
      // Anthropic refuses a blank text block.
      return part.text.trim() ? [{ type: 'text', text: part.text.toWellFormed(), providerOptions }] : []
    case 'thinking':
      return isOwn ? [{ type: 'reasoning', text: part.text, providerOptions }] : []
    case 'call':
      return [
        { type: 'tool-call', toolCallId: part.callId, toolName: part.name, input: argumentsOf(part), providerOptions },
      ]
  }
}
