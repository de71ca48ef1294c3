// The items of a turn, and what it waits for, as a session of OpenAI's has them.
import { bodyOf } from '../collection.js'
import { type Call, FUNCTION_PREFIX, type Item, type Question, serverOf } from '../outline.js'
import type { Message } from '../shapes/input.js'
import type { ItemObject, RequiredAction } from '../shapes/sessions.js'

/** What each harness calls its shell. */
const SHELLS = ['run_command', 'Bash', 'bash']

/** `place` is a number, or for what the caller said, `in` and a number. */
export const itemIdOf = (ownerId: string, place: number | string): string => `item_${bodyOf(ownerId)}_${place}`

export const turnIdIn = (itemId: string): string => `turn_${itemId.split('_')[1]}`

export const showInput = (messages: Message[], turnId: string): ItemObject[] =>
  messages.map(({ content }, at) => ({
    ...{ type: 'message', id: itemIdOf(turnId, `in${at}`), turn_id: turnId, status: 'completed' },
    ...{ role: 'user', phase: null },
    content: content.flatMap((part): Extract<ItemObject, { type: 'message' }>['content'] =>
      'text' in part ? [part] : part.type === 'input_image' ? [{ type: part.type, image_url: part.image_url }] : [],
    ),
  }))

export function showItem(item: Item, turnId: string): ItemObject {
  const head = { id: itemIdOf(turnId, item.number), turn_id: turnId, status: item.status }
  const parts = <Type>(type: Type, text: string) => (text ? [{ type, text }] : [])
  switch (item.type) {
    case 'message':
      return {
        type: 'message',
        ...head,
        role: 'assistant',
        phase: item.phase,
        content: parts('output_text', item.text),
      }
    case 'reasoning':
      return { type: 'reasoning', ...head, summary: parts('summary_text', item.text) }
    case 'function':
      return { type: 'function_call', ...head, call_id: item.requestId, ...functionOf(item.name, item.input) }
    case 'outcome':
      return { type: 'function_call_output', ...head, call_id: item.requestId, ...outcomeOf(item) }
    case 'call': {
      const { name, input, output } = item
      if (!SHELLS.includes(name) || typeof input.command !== 'string')
        return { type: 'mcp_call', ...head, ...serverOf(name), arguments: input, ...outcomeOf(item) }
      const unknown = { cwd: null, exit_code: null, duration_ms: null }
      return { type: 'command_execution', ...head, command: input.command, output, ...unknown }
    }
  }
}

/** OpenAI has approvals for tools only, so one for a command is shown as for the tool `run_command`. */
export function showAction(question: Question, turnId: string): RequiredAction {
  if (question.kind === 'request')
    return {
      type: 'function_call',
      turn_id: turnId,
      call_id: question.requestId,
      ...functionOf(question.tool, question.input),
    }
  const { approvalId, subject, command } = question
  const call = subject
    ? { ...serverOf(command.split(' ', 1)[0] ?? ''), arguments: null }
    : { ...serverOf('run_command'), arguments: { command } }
  const request = { type: 'mcp_tool_call', ...call, message: command } as const
  return { type: 'mcp_approval_request', turn_id: turnId, request_id: approvalId, request }
}

const functionOf = (tool: string, input: unknown) => ({ name: tool.slice(FUNCTION_PREFIX.length), arguments: input })

const outcomeOf = ({ status, output }: Pick<Call, 'status' | 'output'>) =>
  status === 'failed' ? { output: null, error: output } : { output, error: null }
