import type { LanguageModelV3FinishReason, LanguageModelV3StreamPart, LanguageModelV3Usage } from '@ai-sdk/provider'
import type { Usage } from '../protocol/events.js'
import { newId } from '../store/ids.js'
import { callsIn, type Part, type Seal } from './conversation.js'

export interface Reply {
  parts: Part[]
  usage: Usage
  /** The provider gave no figures, so `usage` is a guess from the lengths of the texts. */
  isEstimated?: boolean
  finish: LanguageModelV3FinishReason['unified']
}

export type Delta = { kind: 'text' | 'thinking'; text: string }

type Block = Extract<Part, { text: string }>

/** The stream stopped before the provider said that the reply was over. */
export class CutShortError extends Error {}

/** Gathers a streamed reply. Only a stream that ends properly gives one, so a half-streamed tool call is never run. */
export async function readReply(
  stream: AsyncIterable<LanguageModelV3StreamPart>,
  onDelta: (delta: Delta) => void,
): Promise<Reply> {
  const parts: Part[] = []
  const open = new Map<string, Block>()
  const extend = (type: Block['type'], id: string, text: string, seal: Seal | undefined): void => {
    const block = open.get(type + id) ?? { type, text: '' }
    if (!open.has(type + id)) parts.push(block)
    open.set(type + id, block)
    block.text += text
    for (const [name, fields] of Object.entries(seal ?? {})) {
      block.seal = { ...block.seal, [name]: { ...block.seal?.[name], ...fields } }
    }
    if (text) onDelta({ kind: type, text })
  }

  for await (const event of stream) {
    switch (event.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = event.type.startsWith('text') ? 'text' : 'thinking'
        extend(type, event.id, 'delta' in event ? event.delta : '', event.providerMetadata)
        if (event.type.endsWith('end')) open.delete(type + event.id)
        break
      }
      case 'tool-call': {
        // Some local servers repeat ids or leave them out. Results are paired by id, so each call needs its own.
        const { toolCallId: id, toolName: name, input, providerMetadata: seal } = event
        const usable = id.length > 0 && id.length <= 256 && !callsIn(parts).some(({ callId }) => callId === id)
        parts.push({ type: 'call', callId: usable ? id : `call_${newId()}`, name, input, seal })
        break
      }
      case 'error':
        throw event.error
      case 'finish': {
        const { unified, raw } = event.finishReason
        if (unified === 'error' || (unified === 'other' && raw === undefined)) throw new CutShortError()
        return { parts, usage: usageOf(event.usage), finish: unified }
      }
    }
  }
  throw new CutShortError()
}

function usageOf({ inputTokens, outputTokens }: LanguageModelV3Usage): Usage {
  return {
    inputTokens: inputTokens.total ?? 0,
    outputTokens: outputTokens.total ?? 0,
    cacheReadTokens: inputTokens.cacheRead ?? 0,
    cacheWriteTokens: inputTokens.cacheWrite ?? 0,
  }
}
