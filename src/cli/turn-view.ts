import { cancelled, HutchError } from '../protocol/errors.js'
import type { SessionEvent } from '../protocol/events.js'
import { inline, visible } from '../protocol/plain-text.js'
import { costOf, sizeOf } from './format.js'
import { asTyped, paint, say, write } from './terminal.js'

const PREVIEW_LINES = 6

type Event<Kind> = Extract<SessionEvent, { kind: Kind }>

/** Follows a turn to its end. Returns why it did not complete, if it did not. */
export async function play(
  events: AsyncIterable<SessionEvent>,
  show: (event: SessionEvent) => void,
): Promise<HutchError | undefined> {
  let failure: HutchError | undefined
  for await (const event of events) {
    show(event)
    if (event.kind === 'error') failure = HutchError.fromJSON(event)
    if (event.kind === 'done' && event.reason === 'cancelled') failure = cancelled()
  }
  return failure
}

/** Shows a turn as it happens: the answer on stdout, and the work on stderr. */
export class TurnView {
  /** Calls that were asked for and not yet shown. Each is shown when its own turn comes, above its result. */
  readonly #waiting = new Map<string, Event<'tool'>>()
  #openLine: { kind: string; stream: NodeJS.WriteStream } | undefined

  show(event: SessionEvent): void {
    if (event.kind !== this.#openLine?.kind) this.#endLine()
    switch (event.kind) {
      case 'text':
      case 'thinking':
        this.#stream(event)
        break
      case 'tool':
        this.#waiting.set(event.callId, event)
        break
      case 'approval':
        // The question about a host says all that there is to say.
        if (event.subject === 'host') break
        this.#waiting.delete(event.callId)
        say(commandBlock(event.command, event.subject ? '●' : '$'))
        break
      case 'result':
        this.#showResult(event)
        break
      case 'message':
        say(messageBlock(event.text))
        break
      case 'compaction':
        say(paint('dim', 'The conversation has been compacted.'))
        break
      case 'artifact':
        say(`${paint('cyan', '● Handed back')} ${inline(event.name)}, ${sizeOf(event.size)}`)
        break
      case 'notice':
        say(paint('yellow', asTyped(event.text)))
        break
      case 'done':
        if (event.usage.inputTokens + event.usage.outputTokens > 0) say(paint('dim', `\n${describeUsage(event)}`))
    }
  }

  #stream({ kind, text }: Event<'text' | 'thinking'>): void {
    if (!text) return
    const stream = kind === 'text' ? process.stdout : process.stderr
    write(stream, kind === 'text' ? text : paint('dim', text))
    this.#openLine = text.endsWith('\n') ? undefined : { kind, stream }
  }

  #endLine(): void {
    if (this.#openLine) write(this.#openLine.stream, '\n')
    this.#openLine = undefined
  }

  #showResult({ callId, name, output, isError }: Event<'result'>): void {
    const call = this.#waiting.get(callId)
    this.#waiting.delete(callId)
    if (call) say(`${paint('cyan', `● ${inline(name)}`)} ${clip(inline(describeInput(call.input)))}`.trimEnd())
    if (!isError && !/^(run_command|apply_patch|bash)$/i.test(name)) return
    const lines = output.trimEnd().split('\n')
    if (lines.length > PREVIEW_LINES + 1) say(paint('dim', `    … ${lines.length - PREVIEW_LINES} lines`))
    for (const line of lines.length > PREVIEW_LINES + 1 ? lines.slice(-PREVIEW_LINES) : lines) {
      say(paint(isError ? 'red' : 'dim', `    ${clip(line)}`))
    }
  }
}

/** The whole command, with nothing in it able to hide or to pass for our own output. */
export function commandBlock(command: string, mark = '$'): string {
  const lines = visible(command).split('\n')
  return lines.map((line, at) => `${paint('cyan', at === 0 ? mark : '>')} ${paint('bold', line)}`).join('\n')
}

export const messageBlock = (text: string): string => commandBlock(text, '>')

function describeInput({ patch: _, ...input }: Record<string, unknown>): string {
  return Object.values(input)
    .filter((value) => typeof value === 'string')
    .join(' ')
}

export function describeUsage({ usage, costUsd }: Event<'done'>): string {
  const { inputTokens, cacheReadTokens, outputTokens } = usage
  const count = (tokens: number): string => tokens.toLocaleString('en')
  return `Tokens: ${count(inputTokens)} in (${count(cacheReadTokens)} cached), ${count(outputTokens)} out. Cost: ${costOf(costUsd)}`
}

const clip = (line: string): string => (line.length > 200 ? `${line.slice(0, 200).toWellFormed()}…` : line)
