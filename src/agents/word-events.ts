// Sessions and responses tell of a message, or of reasoning, in the same steps and under nearly the same names.
import type { Change } from './outline.js'

const NAMES = {
  message: { part: 'content_part', text: 'output_text', place: { content_index: 0 } },
  reasoning: { part: 'reasoning_summary_part', text: 'reasoning_summary_text', place: { summary_index: 0 } },
} as const

export interface WordEvent {
  /** Without what comes before it in each of the two. */
  type: string
  output_index: number
  content_index?: number
  summary_index?: number
  part?: { type: 'output_text'; text: string } | { type: 'summary_text'; text: string }
  delta?: string
  text?: string
}

/** They come after an item is added, and before it is done. Any other kind of item has none. */
export function wordEventsOf(change: Exclude<Change, { kind: 'waiting' }>): WordEvent[] {
  const { item } = change
  if (item.type !== 'message' && item.type !== 'reasoning') return []
  const [names, { text }] = [NAMES[item.type], item]
  const place = { output_index: item.index, ...names.place }
  const part = { type: item.type === 'message' ? 'output_text' : 'summary_text', text } as const
  if (change.kind === 'delta') return [{ type: `${names.text}.delta`, ...place, delta: change.text }]
  if (change.kind === 'added') return [{ type: `${names.part}.added`, ...place, part }]
  return [
    { type: `${names.text}.done`, ...place, text },
    { type: `${names.part}.done`, ...place, part },
  ]
}
