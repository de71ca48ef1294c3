// A turn, as a response of OpenAI's: whole, or as events.
import type { Usage } from '../../protocol/events.js'
import { itemIdOf } from '../hosted/items.js'
import { type Change, type Item, Outline, serverOf } from '../outline.js'
import { sentenceOf } from '../refusals.js'
import { secondsOf, showUsage } from '../shapes/fields.js'
import type { OutputItem, ResponseEvent, ResponseObject } from '../shapes/responses.js'
import { wordEventsOf } from '../word-events.js'
import type { ResponseRecord } from './record.js'
import type { Source } from './sources.js'

type Body = Omit<ResponseEvent, 'sequence_number'>

/** No event is named for a cancelled response. */
const LAST_EVENTS: Partial<Record<ResponseObject['status'], string>> = { completed: 'completed', failed: 'failed' }

export function showResponse(record: ResponseRecord, source: Source): ResponseObject {
  const outline = new Outline()
  const output = outline.itemsOf(source.logged()).map((item) => showItem(item, record.id))
  return responseOf(record, source.read(), output, outline.usage)
}

export async function* eventsOf(
  record: ResponseRecord,
  source: Source,
  signal: AbortSignal,
): AsyncGenerator<ResponseEvent> {
  let count = 0
  const numbered = ({ type, ...fields }: Body): ResponseEvent => ({
    ...{ type: `response.${type}`, sequence_number: count++ },
    ...fields,
  })
  const begun = responseOf(record, { state: 'running', error: null }, [], null)
  yield numbered({ type: 'created', response: begun })
  yield numbered({ type: 'in_progress', response: begun })
  const outline = new Outline()
  for await (const event of source.follow(signal))
    for (const change of outline.read(event)) yield* itemEventsOf(change, record.id).map(numbered)
  const response = showResponse(record, source)
  yield numbered({ type: LAST_EVENTS[response.status] ?? 'incomplete', response })
}

function responseOf(
  { id, model, instructions, previousId, metadata, isBackground, isStored, createdAt, endedAt }: ResponseRecord,
  { state, error }: ReturnType<Source['read']>,
  output: OutputItem[],
  usage: Usage | null,
): ResponseObject {
  const code = error?.code === 'rate_limited' ? 'rate_limit_exceeded' : 'server_error'
  return {
    ...{ id, object: 'response', status: state === 'running' ? 'in_progress' : state, output },
    error: error && { code, message: sentenceOf(error) },
    usage: usage ? showUsage(usage) : undefined,
    ...{ model, instructions, previous_response_id: previousId, metadata, background: isBackground, store: isStored },
    created_at: secondsOf(createdAt),
    completed_at: state === 'completed' ? secondsOf(endedAt ?? Date.now()) : null,
    ...{ tools: [], tool_choice: 'auto', parallel_tool_calls: true },
    ...{ temperature: null, top_p: null, incomplete_details: null, access_programs: null },
  }
}

const withoutNotes = (text: string) => ({ type: 'output_text' as const, text, annotations: [], logprobs: [] })

/** Every tool is shown as an MCP call, the one kind that a client neither runs itself nor needs to know. */
function showItem(item: Item, responseId: string): OutputItem {
  const head = { id: itemIdOf(responseId, item.number), status: item.status }
  if ('text' in item) {
    const texts = item.text ? [item.text] : []
    return item.type === 'message'
      ? { type: 'message', ...head, role: 'assistant', phase: item.phase, content: texts.map(withoutNotes) }
      : { type: 'reasoning', ...head, summary: texts.map((text) => ({ type: 'summary_text', text })) }
  }
  if (item.type !== 'call') throw new Error('A response has called a function, though none was offered.')
  return {
    type: 'mcp_call',
    ...head,
    ...serverOf(item.name),
    arguments: JSON.stringify(item.input),
    output: item.output,
  }
}

function itemEventsOf(change: Change, responseId: string): Body[] {
  if (change.kind === 'waiting') return []
  const { kind, item } = change
  const words = wordEventsOf(change).map(({ part, ...event }) => ({
    ...{ ...event, item_id: itemIdOf(responseId, item.number) },
    ...(part && { part: part.type === 'output_text' ? withoutNotes(part.text) : part }),
    ...(!part && item.type === 'message' && { logprobs: [] }),
  }))
  if (kind === 'delta') return words
  const whole = { type: `output_item.${kind}`, item: showItem(item, responseId), output_index: item.index }
  return kind === 'added' ? [whole, ...words] : [...words, whole]
}
