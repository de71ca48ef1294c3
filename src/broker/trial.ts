import { deadline, timeoutError } from '../protocol/deadline.js'
import type { ModelTrial } from '../protocol/settings-api.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import type { Broker } from './broker.js'
import { offlineError } from './budget.js'
import { generate, modelName } from './model.js'
import { resolveTarget } from './profiles.js'

const TRIAL_MS = 60_000

/** Shows that a provider, a key and a model work together, at the cost of a few tokens. */
export async function tryModel(
  { model, key, bearer, baseUrl }: ModelTrial,
  broker: Broker,
  signal: AbortSignal,
): Promise<void> {
  const config = broker.config()
  const [name = ''] = model.split('/')
  const { api, baseUrl: usualUrl } = config.providers[name] ?? {}
  const profile = {
    api,
    bearer,
    baseUrl: baseUrl ?? usualUrl,
    apiKey: key ? 'the key' : undefined,
    maxOutputTokens: 16,
  }
  const target = await resolveTarget(
    model,
    { ...config, providers: { [name]: profile } },
    {},
    async () => key?.trim() ?? '',
  )
  const refusal = offlineError(target, config)
  broker.audit.record(
    { project: LOCAL_PROJECT, sandboxId: null },
    {
      kind: 'model',
      target: modelName(target),
      verdict: refusal ? 'denied' : 'allowed',
      rule: refusal ? 'offline' : 'trial',
    },
  )
  if (refusal) throw refusal

  using limit = deadline(TRIAL_MS, timeoutError("The model's answer", TRIAL_MS, 'Check its URL.'), signal)
  const request = {
    system: 'Answer in one word.',
    messages: [{ role: 'user', text: 'Hello' } as const],
    tools: [],
    cacheKey: 'trial',
  }
  await generate(target, request, {
    fetch: broker.outbound.fetch,
    signal: limit.signal,
    onDelta() {},
    // Someone is waiting, who can try again.
    onRetry(error) {
      throw error
    },
  })
}
