import { argumentsOf, type ToolCall } from '../../../broker/conversation.js'
import { API_NAMES } from '../../../broker/profiles.js'
import { onAbort } from '../../../protocol/deadline.js'
import { HutchError } from '../../../protocol/errors.js'
import { violation } from '../../../protocol/frames.js'
import type { TurnOperations } from '../../../protocol/operations.js'
import type { Handlers, Request } from '../../../protocol/peer.js'
import { MAX_TIMEOUT_MS } from '../../../protocol/schemas.js'
import type { Outcome } from '../../../protocol/turn-api.js'
import type { Harness, HarnessContext } from '../harness.js'
import { Replier } from './replier.js'

/** All that the guest is told about the model. */
const MODEL_ALIAS = 'default'

export const builtin: Harness = {
  apis: API_NAMES,
  capabilities: ['steer'],
  open: () => ({ prompt, compact: (context) => new Replier(context).compact(), async close() {} }),
}

async function prompt(context: HarnessContext): Promise<void> {
  const { sandbox, asksOwner, steward, signal } = context
  await using services = new Services(context)
  using _ = sandbox.serve(services.handlers)
  using _link = onAbort(signal, (error) => services.end(error))
  const { allow, secrets } = sandbox.egress.info
  const request = {
    model: MODEL_ALIAS,
    sudo: sandbox.record.sudo,
    allow,
    secrets,
    asksOwner,
    isBriefed: Boolean(steward),
  }
  await sandbox.call('harness.turn', request, { signal: services.signal, timeoutMs: MAX_TIMEOUT_MS })
  if (!services.answered) throw violation('the end of a turn that the model had not finished')
}

/** What the loop in the guest may ask for during one turn. The guest is not trusted to ask in a sensible order. */
class Services implements AsyncDisposable {
  readonly #context: HarnessContext
  readonly #replier: Replier
  readonly #over = new AbortController()
  readonly #open = new Map<string, ToolCall>()
  readonly #begun = new Set<string>()
  #generating: Promise<unknown> | undefined
  /** The model has given a reply that asks for no tool. */
  answered = false

  constructor(context: HarnessContext) {
    this.#context = context
    this.#replier = new Replier({ ...context, signal: this.signal })
  }

  get signal(): AbortSignal {
    return this.#over.signal
  }

  readonly handlers: Omit<Handlers<TurnOperations>, 'relay.connect'> = {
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
      return this.#context.commands.mayRun(callId, command, this.signal).catch(() => Promise.reject(ended()))
    },
    'tool.report': async ({ callId, output, isError }) => {
      const { steward, hosts } = this.#context
      // Otherwise the turn could end, and take its question back, well before the deadline.
      if (steward) await hosts.waitForAnswers(this.signal).catch(() => Promise.reject(ended()))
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
    const own = tools.filter(({ name }) => !this.#isOnHost(name))
    const calls = await this.#replier.next({ system, tools: [...own, ...this.#context.tools] })
    for (const call of calls) this.#open.set(call.callId, call)
    this.answered = calls.length === 0
    return calls
  }
}

const ended = (): HutchError => new HutchError('cancelled', 'The turn has ended.', 'Wait for the next.')
