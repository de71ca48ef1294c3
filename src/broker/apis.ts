// The three wire formats. Each library is loaded on first use.

import type { LanguageModelV3, SharedV3ProviderOptions } from '@ai-sdk/provider'
import type { Fetch } from './outbound/outbound.js'
import type { Api, Target } from './profiles.js'

export interface Dialect {
  model: LanguageModelV3
  providerOptions: SharedV3ProviderOptions
  maxOutputTokens: number | undefined
  /** Put on a message to have the prompt cached up to it, where that must be asked for. */
  cacheMark?: SharedV3ProviderOptions
  /** Set where strict tool schemas are the default, since those allow no optional argument. */
  strict?: false
}

const THINKING_BUDGETS = { low: 2048, medium: 8192, high: 24_576 }

/** `cacheKey` is the same for all requests of one conversation. */
export const APIS: Record<Api, (target: Target, fetch: Fetch, cacheKey: string) => Promise<Dialect>> = {
  async anthropic({ baseUrl, key, bearer, modelId, thinking, maxOutputTokens }, fetch) {
    const { createAnthropic } = await import('@ai-sdk/anthropic')
    const auth = key && bearer ? { authToken: key.value } : { apiKey: key?.value ?? '' }
    // Claude takes a budget up to 4.5, and an effort from 4.6 on.
    const takesBudget = /claude-(3|[a-z]+-4(-[0-5])?(-\d{8}|$))/.test(modelId)
    const think = (level: keyof typeof THINKING_BUDGETS): SharedV3ProviderOptions[string] =>
      takesBudget
        ? { thinking: { type: 'enabled', budgetTokens: THINKING_BUDGETS[level] } }
        : { thinking: { type: 'adaptive' }, effort: level }
    return {
      model: createAnthropic({ baseURL: `${baseUrl.replace(/\/v1$/, '')}/v1`, ...auth, fetch })(modelId),
      providerOptions: { anthropic: thinking ? think(thinking) : {} },
      maxOutputTokens,
      cacheMark: { anthropic: { cacheControl: { type: 'ephemeral' } } },
    }
  },

  async 'openai-responses'({ baseUrl, key, modelId, thinking, maxOutputTokens }, fetch, cacheKey) {
    const { createOpenAI } = await import('@ai-sdk/openai')
    const reasoning = thinking && { reasoningEffort: thinking, reasoningSummary: 'auto' }
    return {
      model: createOpenAI({ baseURL: baseUrl, apiKey: key?.value ?? '', fetch }).responses(modelId),
      // The conversation is ours to keep, so reasoning comes back encrypted and is not stored there.
      providerOptions: { openai: { store: false, promptCacheKey: cacheKey, ...reasoning } },
      strict: false,
      maxOutputTokens,
    }
  },

  async 'openai-chat'({ baseUrl, key, modelId, thinking, maxOutputTokens }, fetch) {
    const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible')
    const settings = { name: 'chat', baseURL: baseUrl, apiKey: key?.value, includeUsage: true, fetch }
    return {
      model: createOpenAICompatible(settings)(modelId),
      providerOptions: { chat: { reasoningEffort: thinking } },
      maxOutputTokens,
    }
  },
}
