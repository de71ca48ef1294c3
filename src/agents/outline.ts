// A turn's events, read as OpenAI has a turn: items that are added, grow and are done.
import type { SessionEvent, Usage } from '../protocol/events.js'

/** A caller's functions are the tools of this pack. */
export const FUNCTION_PREFIX = 'fn__'

type Input = Record<string, unknown>
type Event<Kind> = Extract<SessionEvent, { kind: Kind }>

interface Place {
  /** Counts all the items of the turn. */
  number: number
  /** Counts those that are the agent's. */
  index: number
  status: 'in_progress' | 'completed' | 'failed' | 'incomplete'
}

export type Words = Place & { type: 'message' | 'reasoning'; text: string; phase: 'commentary' | 'final_answer' | null }
export type Call = Place & { type: 'call'; name: string; input: Input; output: string | null }
export type FunctionCall = Place & { type: 'function'; requestId: string; name: string; input: Input }
type Outcome = Place & { type: 'outcome'; requestId: string; output: string }
export type Item = Words | Call | FunctionCall | Outcome

/** What a turn waits for its caller to answer. */
export type Question = Event<'approval' | 'request'>

export const idOf = (question: Question): string =>
  question.kind === 'approval' ? question.approvalId : question.requestId

/** An item goes on changing, so a change must be used before the next is read. */
export type Change =
  | { kind: 'added' | 'done'; item: Item }
  | { kind: 'delta'; item: Words; text: string }
  | { kind: 'waiting'; questions: Question[] }

export const sumOf = (a: Usage | null, b: Usage): Usage => ({
  inputTokens: (a?.inputTokens ?? 0) + b.inputTokens,
  outputTokens: (a?.outputTokens ?? 0) + b.outputTokens,
  cacheReadTokens: (a?.cacheReadTokens ?? 0) + b.cacheReadTokens,
  cacheWriteTokens: (a?.cacheWriteTokens ?? 0) + b.cacheWriteTokens,
})

/** The same events always give the same changes, which is what lets a stream be taken up again at any of them. */
export class Outline {
  usage: Usage | null = null
  readonly #words = new Map<Words['type'], Words>()
  /** By the harness's id. One to a caller's function becomes an item only when the host asks for it. */
  readonly #calls = new Map<string, Call | Event<'tool'>>()
  readonly #functions = new Set<FunctionCall>()
  readonly #questions = new Map<string, Question>()
  readonly #counts = { number: 0, index: 0 }

  get questions(): Question[] {
    return [...this.#questions.values()]
  }

  *read(event: SessionEvent): Generator<Change> {
    const waiting = this.#questions.size
    yield* this.#changesOf(event)
    if (event.kind !== 'done' && this.#questions.size !== waiting) yield { kind: 'waiting', questions: this.questions }
  }

  /** Each item as it stands after `events`. */
  itemsOf(events: Iterable<SessionEvent>): Item[] {
    const items: Item[] = []
    for (const event of events)
      for (const change of this.read(event)) if (change.kind === 'added') items.push(change.item)
    return items
  }

  *#changesOf(event: SessionEvent): Generator<Change> {
    switch (event.kind) {
      case 'text':
        yield* this.#close('reasoning', 'completed')
        return yield* this.#say('message', event.text)
      case 'thinking':
        return yield* this.#say('reasoning', event.text)
      case 'message':
        return yield* this.#closeWords('completed', 'commentary')
      case 'tool':
        return yield* this.#call(event)
      case 'request':
        return yield* this.#request(event)
      case 'result':
        return yield* this.#result(event)
      case 'approval':
        return void this.#questions.set(event.approvalId, event)
      case 'verdict':
        return void this.#questions.delete(event.approvalId)
      case 'done':
        return yield* this.#end(event)
    }
  }

  *#say(type: Words['type'], text: string): Generator<Change> {
    let item = this.#words.get(type)
    if (!item) {
      if (!text) return
      item = { ...this.#place(), type, text: '', phase: null }
      this.#words.set(type, item)
      yield { kind: 'added', item }
    }
    item.text += text
    yield { kind: 'delta', item, text }
  }

  *#call(event: Event<'tool'>): Generator<Change> {
    const { callId, name, input } = event
    yield* this.#closeWords('completed', 'commentary')
    if (this.#calls.has(callId)) return
    if (name.startsWith(FUNCTION_PREFIX)) return void this.#calls.set(callId, event)
    const item: Call = { ...this.#place(), type: 'call', name, input, output: null }
    this.#calls.set(callId, item)
    yield { kind: 'added', item }
  }

  *#request(event: Event<'request'>): Generator<Change> {
    const { requestId, tool: name, input } = event
    const item: FunctionCall = { ...this.#place(), type: 'function', requestId, name, input }
    this.#functions.add(item)
    this.#questions.set(requestId, event)
    yield { kind: 'added', item }
  }

  *#result({ callId, output, isError }: Event<'result'>): Generator<Change> {
    const call = this.#calls.get(callId)
    const status = isError ? 'failed' : 'completed'
    this.#calls.delete(callId)
    if (!call) return
    if ('type' in call) return yield { kind: 'done', item: Object.assign(call, { status, output }) }
    // Not every harness tells the host which of its calls a request is for.
    const [named, wanted] = [[...this.#functions].filter(({ name }) => name === call.name), JSON.stringify(call.input)]
    const rivals = [...this.#calls.values()].some(({ name }) => name === call.name)
    const item = named.find(({ input }) => JSON.stringify(input) === wanted) ?? (rivals ? undefined : named[0])
    if (!item) return
    yield* this.#closeFunction(item, status)
    const place = { number: this.#counts.number++, index: item.index, status } as const
    yield { kind: 'added', item: { ...place, type: 'outcome', requestId: item.requestId, output } }
  }

  /** A turn that a restart has cut off goes on after this. */
  *#end({ reason, usage }: Event<'done'>): Generator<Change> {
    this.usage = sumOf(this.usage, usage)
    yield* reason === 'completed' ? this.#closeWords('completed', 'final_answer') : this.#closeWords('incomplete', null)
    for (const item of this.#functions) yield* this.#closeFunction(item, 'incomplete')
    this.#questions.clear()
  }

  *#closeFunction(item: FunctionCall, status: Place['status']): Generator<Change> {
    this.#functions.delete(item)
    this.#questions.delete(item.requestId)
    yield { kind: 'done', item: Object.assign(item, { status }) }
  }

  *#closeWords(status: Place['status'], phase: Words['phase']): Generator<Change> {
    yield* this.#close('reasoning', status)
    yield* this.#close('message', status, phase)
  }

  *#close(type: Words['type'], status: Place['status'], phase: Words['phase'] = null): Generator<Change> {
    const item = this.#words.get(type)
    this.#words.delete(type)
    if (item) yield { kind: 'done', item: Object.assign(item, { status, phase }) }
  }

  #place(): Place {
    return { number: this.#counts.number++, index: this.#counts.index++, status: 'in_progress' }
  }
}

/** A tool of the harness itself has no server, and is given Hutch for one. */
export function serverOf(tool: string): { server_label: string; name: string } {
  const [, server = 'hutch', name = tool] = /^(.+?)__(.+)$/.exec(tool) ?? []
  return { server_label: server, name }
}
