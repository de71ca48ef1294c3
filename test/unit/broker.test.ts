import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { generate, modelName } from '../../src/broker/model.js'
import { Outbound } from '../../src/broker/outbound/outbound.js'
import { resolveTarget } from '../../src/broker/profiles.js'
import { readConfig } from '../../src/store/config.js'
import { folderWith } from '../support/folders.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const configOf = (yaml = '') => readConfig(join(folderWith({ 'config.yaml': yaml }), 'config.yaml'))
const config = configOf(`providers:
  responses: { api: openai-responses, baseUrl: ${provider.url}/v1, apiKey: env:MY_KEY, thinking: low }
  router: { baseUrl: ${provider.url}/v1, apiKey: env:MY_KEY }
  xai: { baseUrl: ${provider.url}/v1 }
  anthropic: { thinking: medium }`)
const variables = { ...provider.variables, MY_KEY: provider.key, XAI_API_KEY: provider.key }
const { fetch } = new Outbound({})
const tools = [{ name: 'look', description: 'Looks.', inputSchema: { type: 'object', properties: {} } }]

async function ask(
  model: string,
  messages,
  { signal = new AbortController().signal, onRetry = () => {}, env = variables } = {},
) {
  const request = {
    system: 'Be brief.',
    tools,
    cacheKey: 'key',
    messages: Array.isArray(messages) ? messages : [{ role: 'user', text: messages }],
  }
  return generate(await resolveTarget(model, config, env), request, { fetch, signal, onDelta() {}, onRetry })
}

/** A conversation in which the model has thought and called a tool. */
async function afterCall(model: string) {
  const prompt = provider.script({ thinking: 'Let me look.', calls: [['look', {}]] }, { text: 'Seen.' })
  const { parts } = await ask(model, prompt)
  const { callId } = parts.find(({ type }) => type === 'call')
  return [
    { role: 'user', text: prompt },
    { role: 'assistant', model, parts },
    { role: 'tool', callId, name: 'look', output: 'Half a pair: \ud83d', isError: false },
  ]
}

describe.each([
  ['anthropic/claude-sonnet-4-6', '/v1/messages'],
  ['openai/gpt-5.5', '/v1/chat/completions'],
  ['responses/gpt-5.5', '/v1/responses'],
  ['xai/grok-4', '/v1/chat/completions'],
  ['router/vendor/model:free', '/v1/chat/completions'],
])('%s', (model, path) => {
  test('streams a tool call and takes its result', async () => {
    const { parts } = await ask(model, await afterCall(model))
    expect(parts.at(-1)).toMatchObject({ type: 'text', text: 'Seen.' })
    expect(provider.last).toMatchObject({ path, body: { stream: true, model: model.slice(model.indexOf('/') + 1) } })
    expect(provider.last.raw).toContain('Half a pair: \ufffd')
  })

  test('the mock refuses a call without its result', async () => {
    const [prompt, reply] = await afterCall(model)
    await expect(ask(model, [prompt, reply, prompt])).rejects.toThrow(/400: the call \S+ has no result/)
  })

  test('a stream that ends without a finish is no reply', async () => {
    provider.faults.push((response) =>
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(': nothing\n\n'),
    )
    const retries = []
    await ask(model, provider.script({ text: 'Hi.' }), { onRetry: (error) => retries.push(error.code) })
    expect(retries).toEqual(['provider_error'])
  })
})

describe('Anthropic', () => {
  const model = 'anthropic/claude-sonnet-4-6'

  test('the mock refuses thinking that was altered or dropped', async () => {
    const messages = await afterCall(model)
    messages[1].parts[0].text += '!'
    await expect(ask(model, messages)).rejects.toThrow('invalid signature')
    messages[1].parts.shift()
    await expect(ask(model, messages)).rejects.toThrow('thinking was dropped')
  })

  test('is asked to cache the system prompt, the last request and this one', async () => {
    await ask(model, await afterCall(model))
    const { system, messages } = provider.last.body
    const marks = [system, ...messages.map(({ content }) => content)].map((blocks) => blocks.at(-1).cache_control?.type)
    expect(marks).toEqual(['ephemeral', 'ephemeral', undefined, 'ephemeral'])
  })

  test.each([
    ['claude-sonnet-4-6', { type: 'adaptive' }],
    ['claude-haiku-4-5', { type: 'enabled', budget_tokens: 8192 }],
    ['claude-sonnet-4-20250514', { type: 'enabled', budget_tokens: 8192 }],
  ])('%s is asked to think in the way that it understands', async (name, thinking) => {
    await ask(`anthropic/${name}`, provider.script({ text: 'Hi.' }))
    expect(provider.last.body.thinking).toEqual(thinking)
  })

  test("is not sent another model's call ids, which may repeat or hold odd characters", async () => {
    const step = [
      {
        role: 'assistant',
        model: 'local/x',
        parts: [{ type: 'call', callId: 'functions.look:0', name: 'look', input: '{}' }],
      },
      { role: 'tool', callId: 'functions.look:0', name: 'look', output: 'ok', isError: false },
    ]
    await ask(model, [
      { role: 'user', text: 'Before' },
      ...step,
      ...step,
      { role: 'user', text: provider.script({ text: 'Hi.' }) },
    ])
    expect(provider.last.raw.match(/(?<="id":")[^"]+/g)).toEqual(['call_1_0', 'call_3_0'])
  })

  test('ANTHROPIC_AUTH_TOKEN is sent as a bearer token', async () => {
    await ask(model, provider.script({ text: 'Hi.' }), {
      env: { ANTHROPIC_AUTH_TOKEN: provider.key, ANTHROPIC_BASE_URL: provider.url },
    })
    expect(provider.last.headers.authorization).toBe(`Bearer ${provider.key}`)
  })
})

describe('retries', () => {
  const model = 'openai/gpt-5.5'

  test('wait as long as Retry-After says, in seconds or as a date', async () => {
    const date = new Date(Date.now() + 3500).toUTCString()
    provider.failNext(429, { 'retry-after': '1' })
    provider.failNext(529, { 'retry-after': date })
    await ask(model, provider.script({ text: 'Hi.' }))
    const [first, second, third] = provider.requests.slice(-3).map(({ at }) => at)
    expect(second - first).toBeGreaterThanOrEqual(995)
    expect(third).toBeGreaterThanOrEqual(Date.parse(date) - 5)
  })

  test('give up after five attempts, or at once if the wait is too long', async () => {
    for (let n = 0; n < 5; n++) provider.failNext(500, { 'retry-after': '0' })
    await expect(ask(model, 'Hi')).rejects.toMatchObject({
      code: 'provider_error',
      message: 'openai answered 500: Something went wrong',
    })
    expect(provider.faults).toEqual([])
    provider.failNext(429, { 'retry-after': '3600' })
    await expect(ask(model, 'Hi')).rejects.toMatchObject({ code: 'rate_limited', hint: 'Try again in 3600 s.' })
  })

  test('end with a cancel', async () => {
    const controller = new AbortController()
    provider.failNext(429, { 'retry-after': '100' })
    await expect(
      ask(model, 'Hi', { signal: controller.signal, onRetry: () => controller.abort() }),
    ).rejects.toMatchObject({ code: 'cancelled' })
  })

  test.each([400, 401, 307])('are not made after %d, and no redirect is followed', async (status) => {
    const before = provider.requests.length
    provider.failNext(status, { location: `${provider.url}/elsewhere` })
    await expect(ask(model, 'Hi')).rejects.toThrow(`answered ${status}`)
    expect(provider.requests).toHaveLength(before + 1)
  })
})

describe('profiles', () => {
  test.each([
    [{ ANTHROPIC_API_KEY: 'k', OPENAI_API_KEY: 'k' }, 'anthropic/claude-sonnet-4-6', 'anthropic'],
    [{ ANTHROPIC_API_KEY: ' ', OPENAI_API_KEY: 'k' }, 'openai/gpt-5.5', 'openai-responses'],
    [{ XAI_API_KEY: 'k\r\n' }, 'xai/grok-4', 'openai-chat'],
  ])('with no config, %o chooses %s', async (env, model, api) => {
    const target = await resolveTarget(undefined, configOf(), env)
    expect([modelName(target), target.api, target.key.value]).toEqual([model, api, 'k'])
  })

  test('a local server needs no key, and is sent none', async () => {
    const local = configOf('model: Ollama/qwen3\nproviders:\n  ollama:\n    baseUrl: http://localhost:11434/v1/\n')
    expect(await resolveTarget(undefined, local, variables)).toMatchObject({
      baseUrl: 'http://localhost:11434/v1',
      key: undefined,
    })
  })

  test('no variable can redirect a key whose URL is in config.yaml, or a stored one', async () => {
    const pinned = configOf('providers:\n  openai:\n    baseUrl: https://gateway.invalid/v1\n')
    expect((await resolveTarget('openai/x', pinned, variables)).baseUrl).toBe('https://gateway.invalid/v1')
    const stored = configOf('providers: { openai: { apiKey: "file:mine" } }')
    await expect(resolveTarget('openai/x', stored, variables)).rejects.toThrow('OPENAI_BASE_URL is set')
    expect(await resolveTarget('openai/x', stored, {}, async () => 'kept')).toMatchObject({
      baseUrl: 'https://api.openai.com/v1',
      key: { value: 'kept' },
    })
  })

  test.each([
    ['nowhere/x', {}, 'invalid_argument'],
    ['constructor/x', {}, 'invalid_argument'],
    [undefined, {}, 'key_missing'],
    ['openai/x', { OPENAI_API_KEY: 'a\nb' }, 'key_refused'],
    ['openai/x', { OPENAI_API_KEY: 'k', OPENAI_BASE_URL: 'localhost:8000' }, 'invalid_config'],
  ])('%s with %o is refused', async (model, env, code) => {
    await expect(resolveTarget(model, configOf(), env)).rejects.toMatchObject({ code })
  })
})
