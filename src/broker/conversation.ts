// A conversation as the host stores it. It is a stored format, and so is tied to no provider and no library.
import type { JSONObject } from '@ai-sdk/provider'

/** What a provider needs back unchanged, such as the signature of a thinking block. */
export type Seal = Record<string, JSONObject>

export interface ToolCall {
  type: 'call'
  callId: string
  name: string
  /** JSON as the model wrote it, which need not be valid. */
  input: string
  seal?: Seal | undefined
}

export type Part = { type: 'text' | 'thinking'; text: string; seal?: Seal | undefined } | ToolCall

export interface Image {
  mediaType: string
  base64: string
}

/** `files` are the paths, in the guest, of all that was attached. */
export type UserMessage = { role: 'user'; text: string; files?: string[]; images?: Image[] }

/** A message as the model reads it. */
export const wordsOf = ({ text, files = [] }: UserMessage): string =>
  [text, ...files.map((path) => `[Attached: ${path}]`)].join('\n')

export type Message =
  | UserMessage
  /** `tokens` is the size of the conversation with this reply, as its provider counted. */
  | { role: 'assistant'; model: string; parts: Part[]; tokens?: number | undefined }
  | { role: 'tool'; callId: string; name: string; output: string; isError: boolean }

export const callsIn = (parts: Part[]): ToolCall[] => parts.filter((part) => part.type === 'call')

/** A call's arguments, or none if the model did not write a JSON object. Providers accept nothing else. */
export function argumentsOf({ input }: ToolCall): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(input)
    return typeof value === 'object' && value !== null && !Array.isArray(value) ? { ...value } : {}
  } catch {
    return {}
  }
}
