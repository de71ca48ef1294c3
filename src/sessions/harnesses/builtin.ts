import { argumentsOf, callsIn, type ToolCall } from '../../broker/conversation.js'
import type { Outcome } from '../../broker/mcp/toolbox.js'
import { generate, type ModelWatcher, modelName } from '../../broker/model.js'
import type { Reply } from '../../broker/reply.js'
import { onAbort } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { violation } from '../../protocol/frames.js'
import type { TurnOperations } from '../../protocol/operations.js'
import type { Handlers, Request } from '../../protocol/peer.js'
import { plain } from '../../protocol/plain-text.js'
import { MAX_TIMEOUT_MS } from '../../protocol/schemas.js'
import type { Harness, HarnessContext } from './harness.js'

/** All that the guest is told about the model. */
const MODEL_ALIAS = 'default'

export const builtin: Harness = async (context) => {
  const { sandbox, asksOwner, signal } = context
  await using services = new Services(context)
  using _ = sandbox.serve(services.handlers)
  using _link = onAbort(signal, (error) => services.end(error))
  const { allow, secrets } = sandbox.egress.info
  const request = { model: MODEL_ALIAS, sudo: sandbox.record.sudo, allow, secrets, asksOwner }
  await sandbox.call('harness.turn', request, { signal: services.signal, timeoutMs: MAX_TIMEOUT_MS })
  if (!services.answered) throw violation('the end of a turn that the model had not finished')
}

/** What the loop in the guest may ask for during one turn. The guest is not trusted to ask in a sensible order. */
class Services implements AsyncDisposable {
  readonly #context: HarnessContext
  readonly #over = new AbortController()
  readonly #open = new Map<string, ToolCall>()
  readonly #begun = new Set<string>()
  #generating: Promise<unknown> | undefined
  #steps = 0
  /** The model has given a reply that asks for no tool. */
  answered = false

  constructor(context: HarnessContext) {
    this.#context = context
  }

  get signal(): AbortSignal {
    return this.#over.signal
  }

  readonly handlers: Handlers<TurnOperations> = {
    'model.generate': async (request) => {
      if (this.#generating || this.answered || this.#open.size > 0) throw violation('a model request out of turn')
      if (request.model !== MODEL_ALIAS) throw violation('a request for a model that it was not given')
      const step = this.#step(request)
      this.#generating = step
      try {
        return (await step).map(({ callId, name, input }) => ({ callId, name, input, onHost: this.#isOnHost(name) }))
      } catch (error) {
        // The turn ends with the provider's error. The guest learns only that it ended.
        this.end(HutchError.from(error))
        throw ended()
      } finally {
        this.#generating = undefined
      }
    },
    'approval.ask': async ({ callId, command }) => {
      this.#begin(callId, { onHost: false })
      return (await this.#context.turn.ask({ callId, command }, this.signal).catch(() => Promise.reject(ended())))
        .approved
    },
    'tool.report': ({ callId, output, isError }) => {
      const call = this.#open.get(callId)
      if (this.signal.aborted) throw ended()
      if (!call || this.#isOnHost(call.name)) throw violation('a result for no open tool call')
      return this.#finish(call, { output, isError })
    },
    'tool.delegate': async ({ callId }) => {
      const call = this.#begin(callId, { onHost: true })
      const outcome = await this.#runOnHost(call).catch((error) => this.end(HutchError.from(error)))
      if (!outcome || this.signal.aborted) throw ended()
      return this.#finish(call, outcome)
    },
  }

  end(error: HutchError): void {
    this.#over.abort(error)
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.end(ended())
    await this.#generating?.catch(() => {})
  }

  #isOnHost(name: string): boolean {
    return this.#context.toolbox.claims(name)
  }

  /** A call is asked about, or run on the host, only once. */
  #begin(callId: string, { onHost }: { onHost: boolean }): ToolCall {
    const call = this.#open.get(callId)
    if (!call || this.#begun.has(callId) || this.#isOnHost(call.name) !== onHost)
      throw violation('a request for no open tool call')
    this.#begun.add(callId)
    return call
  }

  #finish(call: ToolCall, { output, isError }: Outcome): null {
    this.#open.delete(call.callId)
    this.#begun.delete(call.callId)
    this.#context.turn.recordResult(call, output, isError)
    return null
  }

  async #runOnHost(call: ToolCall): Promise<Outcome> {
    const { turn, toolbox } = this.#context
    const { callId, name } = call
    const input = argumentsOf(call)
    // Running it with no arguments is not what the model meant.
    if (Object.keys(input).length === 0 && !/^\s*(\{\s*\}\s*)?$/.test(call.input)) {
      return { output: 'The arguments are not a JSON object.', isError: true }
    }
    const question = { subject: 'tool', callId, command: `${name} ${JSON.stringify(input)}` } as const
    const approve = async (): Promise<boolean> => (await turn.ask(question, this.signal)).approved
    return toolbox.call(name, input, { signal: this.signal, approve })
  }

  async #step({ system, tools }: Request<TurnOperations['model.generate']>): Promise<ToolCall[]> {
    const { turn, target, account, fetch, maxSteps, sessionId } = this.#context
    if (++this.#steps > maxSteps) {
      const hint = 'Send another message to go on, or raise session.maxSteps in config.yaml.'
      throw new HutchError('limit_exceeded', `The turn reached its limit of ${maxSteps} steps.`, hint)
    }
    let shown = ''
    const own = tools.filter(({ name }) => !this.#isOnHost(name))
    const request = {
      system,
      tools: [...own, ...this.#context.tools],
      messages: turn.transcript.messages(),
      cacheKey: sessionId,
    }
    const watcher: ModelWatcher = {
      fetch,
      signal: this.signal,
      onDelta({ kind, text }) {
        if (kind === 'text') shown += text
        turn.emit({ kind, text: plain(text) })
      },
      onRetry: ({ message }, waitMs) =>
        turn.emit({ kind: 'notice', text: `${message} Trying again in ${(waitMs / 1000).toFixed(1)} s.` }),
    }
    const reply = await account
      .spend(target, () => generate(target, request, watcher))
      .then((reply) => {
        if (reply.isEstimated && this.#steps === 1) {
          turn.emit({ kind: 'notice', text: `${target.provider} reports no usage, so tokens and cost are estimates.` })
        }
        turn.addUsage(reply.usage, reply.costUsd)
        return requireWhole(reply, target.provider)
      })
      .catch((error) => {
        // What the owner has read stays in the conversation. Tool calls of an unfinished reply do not.
        if (shown) turn.recordReply(modelName(target), [{ type: 'text', text: shown }])
        throw error
      })
    turn.recordReply(modelName(target), reply.parts)
    const calls = callsIn(reply.parts)
    for (const call of calls) this.#open.set(call.callId, call)
    this.answered = calls.length === 0
    return calls
  }
}

function requireWhole(reply: Reply, provider: string): Reply {
  if (reply.finish === 'length') {
    const hint = `Ask it to go on in smaller steps, or raise providers.${provider}.maxOutputTokens in config.yaml.`
    throw new HutchError('limit_exceeded', "The model's reply was cut off at its token limit.", hint)
  }
  if (reply.finish === 'content-filter') {
    throw new HutchError('provider_error', `${provider} refused to finish the reply.`, 'Reword the request.')
  }
  return reply
}

const ended = (): HutchError => new HutchError('cancelled', 'The turn has ended.', 'Wait for the next.')
