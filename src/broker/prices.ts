import type { Usage } from '../protocol/events.js'
import type { Config } from '../store/config.js'
import type { Price } from '../store/config-schema.js'

const claude = (input: number, cacheRead = input / 10): Price => ({
  input,
  output: input * 5,
  cacheRead,
  cacheWrite: input * 1.25,
})

/** List prices of December 2026 in US dollars for a million tokens, without surcharges for very long prompts. */
const PRICES = new Map<string, Price>([
  ['anthropic/claude-haiku-4-5', claude(1)],
  ...['4-5', '4-6'].map((version) => [`anthropic/claude-sonnet-${version}`, claude(3)] as const),
  ...['5', '5-5'].map((version) => [`anthropic/claude-sonnet-${version}`, claude(2)] as const),
  ...['4-5', '4-6', '4-7', '4-8', '5'].map((version) => [`anthropic/claude-opus-${version}`, claude(5)] as const),
  ['anthropic/claude-opus-5-5', claude(4, 0.2)],
  ['anthropic/claude-fable-5-1', claude(10, 0.25)],
  ['openai/gpt-5.4', { input: 2.5, output: 15, cacheRead: 0.25 }],
  ['openai/gpt-5.4-mini', { input: 0.75, output: 4.5, cacheRead: 0.075 }],
  ['openai/gpt-5.5', { input: 5, output: 30, cacheRead: 0.5 }],
])

/** That of config.yaml, or else ours. A dated version of a model has the price of the model. */
export function priceOf(model: string, { prices }: Pick<Config, 'prices'>): Price | undefined {
  const own = new Map(Object.entries(prices).map(([name, price]) => [name.toLowerCase(), price]))
  const names = [model, model.replace(/-(\d{8}|\d{4}-\d\d-\d\d)$/, '')].map((name) => name.toLowerCase())
  return [own, PRICES].flatMap((table) => names.map((name) => table.get(name))).find(Boolean)
}

export function costOf(usage: Usage, { input, output, cacheRead = input, cacheWrite = input }: Price): number {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage
  const fresh = Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens)
  return (fresh * input + outputTokens * output + cacheReadTokens * cacheRead + cacheWriteTokens * cacheWrite) / 1e6
}
