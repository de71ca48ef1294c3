import { abortError, type HutchError } from '../protocol/errors.js'
import type { ToolDefinition } from '../protocol/schemas.js'
import { APIS } from './apis.js'
import type { Message } from './conversation.js'
import type { Fetch } from './outbound/outbound.js'
import type { Target } from './profiles.js'
import { toPrompt } from './prompt.js'
import { type Delta, type Reply, readReply } from './reply.js'
import { withRetries } from './retries.js'

const BYTES_PER_TOKEN = 4

export interface ModelRequest {
  system: string
  messages: Message[]
  /** Plain functions only. There is no way to ask for a provider's own tools, which would be egress. */
  tools: ToolDefinition[]
  cacheKey: string
}

export interface ModelWatcher {
  fetch: Fetch
  signal: AbortSignal
  onDelta(delta: Delta): void
  onRetry(error: HutchError, waitMs: number): void
}

export const modelName = ({ provider, modelId }: Target): string => `${provider}/${modelId}`

/** Streams one reply. Passing faults are retried until some of the answer has been shown, which a retry would repeat. */
export async function generate(target: Target, request: ModelRequest, watcher: ModelWatcher): Promise<Reply> {
  const { signal } = watcher
  const { model, cacheMark, strict, ...settings } = await APIS[target.api](target, watcher.fetch, request.cacheKey)
  const options = {
    ...settings,
    prompt: toPrompt(request.system, request.messages, { model: modelName(target), cacheMark }),
    tools: request.tools.map((tool) => ({ type: 'function' as const, ...tool, strict })),
    abortSignal: signal,
  }

  let answering = false
  const attempt = async (): Promise<Reply> => {
    const { stream } = await model.doStream(options)
    const reply = await readReply(stream, (delta) => {
      if (signal.aborted) throw abortError(signal)
      answering ||= delta.kind === 'text'
      watcher.onDelta(delta)
    })
    return reply.usage.inputTokens + reply.usage.outputTokens > 0 ? reply : withEstimate(reply, request)
  }
  return withRetries(attempt, target, { ...watcher, mayRepeat: () => !answering })
}

export const estimateTokens = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN)

/** Some servers report no usage. Counted as nothing, their replies would pass any budget. */
function withEstimate(reply: Reply, request: ModelRequest): Reply {
  const tokensOf = (value: unknown): number => estimateTokens(Buffer.byteLength(JSON.stringify(value)))
  return {
    ...reply,
    isEstimated: true,
    usage: { ...reply.usage, inputTokens: tokensOf(request), outputTokens: tokensOf(reply.parts) },
  }
}
