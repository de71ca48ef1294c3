import { setMaxListeners } from 'node:events'
import * as z from 'zod'
import { onAbort } from '../../protocol/deadline.js'
import { abortError, HutchError } from '../../protocol/errors.js'
import type { OnProgress } from '../../protocol/events.js'
import { inline, plain } from '../../protocol/plain-text.js'
import { Client } from '../client.js'
import { ON_BEHALF_OF } from '../endpoint.js'
import { refuseUnknown } from '../options.js'
import { toStderr } from '../progress.js'
import { Call } from './call.js'
import { type AiTool, forAi } from './formats/ai.js'
import { forAnthropic } from './formats/anthropic.js'
import { forOpenAiChat, forOpenAiResponses } from './formats/openai.js'
import { Holdings } from './holdings.js'
import type { ToolkitOptions } from './options.js'
import { Tasks } from './tasks.js'
import type { Callable, CallOptions, ToolDefinition, ToolResult } from './tool.js'
import { CLOSED, type Declaration, type Resources } from './tools/declaration.js'
import { definitionOf, toolsNamed } from './tools/index.js'

const MAX_CALLS = 64

/** Tools for a model, and the owner of all that they make. */
export class Toolkit implements Callable, AsyncDisposable {
  readonly definitions: ToolDefinition[]
  /** For `messages.create` of Anthropic's SDK. */
  readonly anthropic: ReturnType<typeof forAnthropic>
  /** For `chat.completions.create` and `responses.create` of OpenAI's. */
  readonly openaiChat: ReturnType<typeof forOpenAiChat>
  readonly openaiResponses: ReturnType<typeof forOpenAiResponses>
  /** The `tools` of `generateText` and `streamText` of the package `ai`. */
  readonly ai: Record<string, AiTool>
  readonly #tools: Map<string, Declaration>
  readonly #resources: Resources
  readonly #onProgress: OnProgress
  readonly #life = new AbortController()
  #openCalls = 0
  #closed: Promise<void> | undefined

  /** @internal A toolkit comes from `openToolkit`. */
  constructor(options: ToolkitOptions) {
    const { url, apiKey, clientEnv, tools, sandbox, borrow = true, onProgress = toStderr, ...given } = options
    const { template = 'code-interpreter', backend, cpus, memoryMiB, diskMiB, sudo, capabilities, ...more } = given
    const { envs, metadata, network, secrets, ...unknown } = more
    refuseUnknown(unknown)
    // It would be the beginning of every id, and so lend them all.
    if (sandbox?.trim() === '')
      throw new HutchError('invalid_argument', 'sandbox is empty.', "Give a sandbox's id, or leave it out.")
    const connection = { url, apiKey, clientEnv, [ON_BEHALF_OF]: options[ON_BEHALF_OF] }
    const { signal } = this.#life
    setMaxListeners(0, signal)
    this.#resources = {
      connection,
      holdings: new Holdings({ connection, terms: { ...given, template }, lent: sandbox?.trim(), borrow, signal }),
      tasks: new Tasks(Client.for(connection)),
    }
    this.#onProgress = onProgress
    this.#tools = toolsNamed(tools)
    this.definitions = [...this.#tools].map(([name, tool]) => definitionOf(name, tool))
    this.anthropic = forAnthropic(this)
    this.openaiChat = forOpenAiChat(this)
    this.openaiResponses = forOpenAiResponses(this)
    this.ai = forAi(this)
  }

  /** Runs a tool with the arguments that a model gave, as an object or as JSON. It rejects only if it is cancelled. */
  async call(name: string, input: unknown = {}, { signal, onProgress }: CallOptions = {}): Promise<ToolResult> {
    const cancellation = new AbortController()
    using _closing = onAbort(this.#life.signal, (error) => cancellation.abort(error))
    using _cancelling = onAbort(signal, (error) => cancellation.abort(error))
    const report = (text: string): void => onProgress?.(plain(text))
    const call = new Call(cancellation.signal, report, (progress) => {
      this.#onProgress(progress)
      report(progress.text)
    })
    this.#openCalls += 1
    try {
      const data = await this.#run(name, input, call)
      return { text: JSON.stringify(data), images: call.images, data }
    } catch (thrown) {
      if (call.signal.aborted) throw abortError(call.signal)
      const error = HutchError.from(thrown).toJSON()
      return { text: plain(`Error (${error.code}): ${error.message} ${error.hint}`), images: [], error }
    } finally {
      this.#openCalls -= 1
    }
  }

  /** Cancels its calls, and kills its tasks and the sandboxes that it has made. Those that it borrowed run on. */
  close(): Promise<void> {
    this.#life.abort(CLOSED)
    this.#closed ??= Promise.all([this.#resources.tasks.close(), this.#resources.holdings.close()]).then(() => {})
    return this.#closed
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  async #run(name: string, input: unknown, call: Call): Promise<Record<string, unknown>> {
    call.signal.throwIfAborted()
    const tool = this.#tools.get(name)
    const names = [...this.#tools.keys()].join(', ')
    if (!tool) throw new HutchError('not_found', `There is no tool "${inline(`${name}`)}".`, `There are ${names}.`)
    if (this.#openCalls > MAX_CALLS)
      throw new HutchError('busy', `${MAX_CALLS} calls are under way already.`, 'Wait for one of them.')
    return tool.output.parse(await tool.run(argumentsFor(tool, input), call, this.#resources))
  }
}

function argumentsFor({ input: schema }: Declaration, input: unknown): Record<string, unknown> {
  const given = typeof input === 'string' ? parseJson(input) : input
  // Some models give null for what they mean to leave out.
  const meant = z.core.util.isObject(given) ? Object.entries(given).filter(([, value]) => value !== null) : undefined
  const result = schema.safeParse(meant ? Object.fromEntries(meant) : given)
  if (result.success) return result.data
  const problems = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => `${path.join('.') || 'arguments'}: ${message}`)
  const hint = `The arguments are: ${Object.keys(schema.shape).join(', ') || 'none'}.`
  throw new HutchError('invalid_argument', `${inline(problems.join('; ').slice(0, 1000))}.`, hint)
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text.trim() || '{}')
  } catch (error) {
    throw new HutchError(
      'invalid_argument',
      `The arguments are not JSON: ${HutchError.from(error).message}.`,
      'Send them again.',
    )
  }
}
