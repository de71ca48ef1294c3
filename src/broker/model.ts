import { setTimeout as sleep } from 'node:timers/promises'
import { abortError, HutchError } from '../protocol/errors.js'
import type { ToolDefinition } from '../protocol/schemas.js'
import { APIS } from './apis.js'
import type { Message } from './conversation.js'
import { diagnose } from './failures.js'
import type { Fetch } from './outbound/outbound.js'
import type { Target } from './profiles.js'
import { toPrompt } from './prompt.js'
import { type Delta, type Reply, readReply } from './reply.js'

const MAX_ATTEMPTS = 5
const BYTES_PER_TOKEN = 4
const MAX_WAIT_MS = 120_000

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
  for (let attempt = 1; ; attempt++) {
    try {
      const { stream } = await model.doStream(options)
      const reply = await readReply(stream, (delta) => {
        if (signal.aborted) throw abortError(signal)
        answering ||= delta.kind === 'text'
        watcher.onDelta(delta)
      })
      return reply.usage.inputTokens + reply.usage.outputTokens > 0 ? reply : withEstimate(reply, request)
    } catch (thrown) {
      if (signal.aborted) throw abortError(signal)
      const { error, retryable, retryAfterMs } = diagnose(thrown, target, Date.now())
      if (!retryable || answering || attempt === MAX_ATTEMPTS) throw error
      const waitMs = retryAfterMs ?? 250 * 2 ** attempt * (1 - Math.random() / 4)
      if (waitMs > MAX_WAIT_MS)
        throw new HutchError(error.code, error.message, `Try again in ${Math.ceil(waitMs / 1000)} s.`)
      watcher.onRetry(error, waitMs)
      await sleep(waitMs, undefined, { signal }).catch(() => Promise.reject(abortError(signal)))
    }
  }
}

/** Some servers report no usage. Counted as nothing, their replies would pass any budget. */
function withEstimate(reply: Reply, request: ModelRequest): Reply {
  const tokensOf = (value: unknown): number => Math.ceil(Buffer.byteLength(JSON.stringify(value)) / BYTES_PER_TOKEN)
  return {
    ...reply,
    isEstimated: true,
    usage: { ...reply.usage, inputTokens: tokensOf(request), outputTokens: tokensOf(reply.parts) },
  }
}
