import type { Api } from '../profiles.js'

type Body = Record<string, unknown>

const listOf = (value: unknown): Body[] => (Array.isArray(value) ? value : [])

/** The fields that add `text` to the end of a request's system prompt. */
export function briefed(api: Api, { system, instructions, messages }: Body, text: string): Body {
  if (api === 'openai-responses')
    return { instructions: typeof instructions === 'string' ? `${instructions}\n\n${text}` : text }
  if (api === 'anthropic') {
    const own = typeof system === 'string' && system ? [{ type: 'text', text: system }] : listOf(system)
    return { system: [...own, { type: 'text', text }] }
  }
  // Many local models take only one system message, and only as the first.
  const [first, ...rest] = listOf(messages)
  const { role, content } = first ?? {}
  if (role !== 'system' && role !== 'developer')
    return { messages: [{ role: 'system', content: text }, ...listOf(messages)] }
  const longer = typeof content === 'string' ? `${content}\n\n${text}` : [...listOf(content), { type: 'text', text }]
  return { messages: [{ ...first, content: longer }, ...rest] }
}
