// From a session's events to what is shown of them.
import type { SessionEvent } from '../../protocol/events.js'

type Of<Kind extends SessionEvent['kind']> = Extract<SessionEvent, { kind: Kind }>

export type ToolBlock = Of<'tool'> & { result?: Of<'result'> }

/** The event that began it, with all that later ones have added. */
export type Block = ToolBlock | Exclude<SessionEvent, Of<'tool' | 'result' | 'request' | 'screen'>>

export interface Turn {
  number: number
  blocks: Block[]
}

/** What the events do not touch stays the same object, and so is not rendered again. */
export function withEvents(before: Turn[], events: SessionEvent[]): Turn[] {
  const turns = [...before]
  let own: Turn | undefined
  for (const event of events) {
    if (own?.number !== event.turn) {
      const last = turns.at(-1)?.number === event.turn ? turns.pop() : undefined
      own = { number: event.turn, blocks: [...(last?.blocks ?? [])] }
      turns.push(own)
    }
    add(own.blocks, event)
  }
  return turns
}

function add(blocks: Block[], event: SessionEvent): void {
  const last = blocks.at(-1)
  if (event.kind === 'result') {
    const at = blocks.findLastIndex((block) => block.kind === 'tool' && block.callId === event.callId)
    if (at >= 0) blocks[at] = { ...(blocks[at] as ToolBlock), result: event }
  } else if ((event.kind === 'text' || event.kind === 'thinking') && last?.kind === event.kind)
    blocks[blocks.length - 1] = { ...last, text: last.text + event.text }
  else if (event.kind !== 'request' && event.kind !== 'screen') blocks.push(event)
}

/** The last thing that was said, without what came before a tool call. */
export const replyIn = (turn: Turn | undefined): string =>
  turn?.blocks.findLast((block) => block.kind === 'text')?.text ?? ''
