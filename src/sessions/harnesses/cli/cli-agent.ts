import { wordsOf } from '../../../broker/conversation.js'
import { Relay } from '../../../broker/relay/relay.js'
import type { TerminalSize } from '../../../protocol/command-schemas.js'
import { abortError, HutchError } from '../../../protocol/errors.js'
import { HARNESS } from '../../../protocol/workspace.js'
import { writeFile } from '../../../sandboxes/guest-file.js'
import type { Sandbox } from '../../../sandboxes/sandbox.js'
import { sha256 } from '../../../store/blobs.js'
import type { Agent, Harness, HarnessContext } from '../harness.js'
import type { Cli, Conversation, Launch, Start } from './cli.js'
import { Journal } from './journal.js'
import { Stage } from './stage.js'
import { Wire } from './wire.js'

/** How long it has in which to end a turn by itself, and then for its journal to be copied. */
const GRACE_MS = 15_000
const SAVE_MS = 120_000

export const harnessOf = (cli: Cli): Harness => ({
  apis: cli.apis,
  capabilities: ['steer', 'attach'],
  open: (sandbox) => new CliAgent(cli, sandbox),
})

/** Keeps one process of a harness warm from turn to turn, and gives it a relay during each. */
class CliAgent implements Agent {
  #warm: { launch: string; wire: Wire; conversation?: Conversation } | undefined

  constructor(
    private readonly cli: Cli,
    private readonly sandbox: Sandbox,
  ) {}

  readonly prompt: Agent['prompt'] = (context, message) =>
    this.#converse(context, async (conversation, stage) => {
      const { inbox } = context
      const playing = conversation.prompt(wordsOf(message), message.images ?? [], stage)
      inbox.onPush = () => {
        for (const one of inbox.drain()) conversation.steer(one.text, () => inbox.delivered(one))
      }
      inbox.onPush()
      await playing.finally(() => {
        inbox.onPush = undefined
      })
    })

  compact(context: HarnessContext): Promise<void> {
    return this.#converse(context, async (conversation, stage) => {
      stage.compacting()
      await stage.prepared
      await conversation.compact(stage)
    })
  }

  /** It shows a failure of the model by itself, and goes on. */
  async show(context: HarnessContext, terminal: TerminalSize): Promise<void> {
    const { turn, signal } = context
    const { guest } = this.sandbox
    await using _ = this.#serve(context, new Stage(context), () => {})
    const { start } = await this.#prepare(context, { isScreen: true })
    const { exitCode } = await guest.call(
      'commands.start',
      { argv: start.argv, envs: start.envs, terminal, timeoutMs: 0 },
      {
        signal,
        onOutput: ({ head }) => void (head.type === 'attached' && turn.emit({ kind: 'screen', pid: head.pid })),
      },
    )
    if (exitCode !== 0)
      throw new HutchError('harness_failed', `${this.cli.title} exited with code ${exitCode}.`, 'Attach again.')
  }

  async close(): Promise<void> {
    this.#warm?.wire.close()
    this.#warm = undefined
  }

  async #converse(
    outer: HarnessContext,
    play: (conversation: Conversation, stage: Stage) => Promise<void>,
  ): Promise<void> {
    const over = new AbortController()
    const context = { ...outer, signal: AbortSignal.any([outer.signal, over.signal]) }
    const stage = new Stage(context)
    await using served = this.#serve(context, stage, (error) => over.abort(error))
    const { relay } = served
    try {
      await play(await this.#conversationFor(context), stage)
      await stage.prepared
    } catch (thrown) {
      const error = context.signal.aborted ? abortError(context.signal) : HutchError.from(thrown)
      const hasEnded = !context.signal.aborted && error.code === 'harness_failed' && this.#warm?.conversation
      over.abort(error)
      if (!hasEnded) await this.#interrupt()
      // The relay knows the cause, where the harness has only its words for it.
      throw (hasEnded && relay.failure) || error
    } finally {
      over.abort()
      this.#warm?.wire.stopListening()
    }
    if (relay.failure) throw relay.failure
  }

  /** Until it is disposed of, which also copies the journal out. */
  #serve(
    context: HarnessContext,
    stage: Stage,
    onFatal: (error: HutchError) => void,
  ): { relay: Relay } & AsyncDisposable {
    const { turn, target, account, fetch, step, tools, briefing } = context
    const { sandbox } = this
    const relay = new Relay({
      ...{ target, account, fetch, audit: sandbox.audit, tools: { definitions: tools, call: stage.callTool } },
      ...{ onStep: step, onBytes: turn.touch, onRetry: turn.onRetry, onFatal },
      briefing: () => stage.prepared.then(briefing),
      isCompacting: () => stage.isCompacting,
      onUsage: (reply) => turn.addUsage(reply, target.provider),
    })
    const serving = sandbox.serve({ 'relay.connect': relay.connect })
    return {
      relay,
      [Symbol.asyncDispose]: async () => {
        serving[Symbol.dispose]()
        await Promise.all([relay[Symbol.asyncDispose](), stage.prepared])
        if (sandbox.state !== 'running') return
        await new Journal(sandbox, turn, this.cli.journals).save(AbortSignal.timeout(SAVE_MS)).catch((error) => {
          turn.emit({ kind: 'notice', text: `The host has no copy of this turn. ${HutchError.from(error).message}` })
        })
      },
    }
  }

  async #conversationFor(context: HarnessContext): Promise<Conversation> {
    const launch = launchOf(context)
    const known = this.#warm
    if (known?.conversation && known.wire.isOpen && known.launch === JSON.stringify(launch)) {
      known.wire.isListening = true
      return known.conversation
    }
    this.sandbox.report({ level: 'detail', text: `Starting ${this.cli.title}` })
    const { start, journal } = await this.#prepare(context, { isScreen: false })
    const wire = new Wire(this.sandbox.guest, this.cli.title, start)
    this.#warm = { launch: JSON.stringify(launch), wire }
    this.#warm.conversation = await this.cli.connect(wire, launch, journal, context.signal)
    return this.#warm.conversation
  }

  /** Two processes must not write to one journal. One may have outlived its stream, in saved memory. */
  async #prepare(context: HarnessContext, how: { isScreen: boolean }): Promise<{ start: Start; journal?: string }> {
    const { sandbox, cli } = this
    const { turn, signal } = context
    await this.close()
    for (const { pid, command } of await sandbox.call('commands.list', null, { signal })) {
      if (command.startsWith(`${HARNESS}/`)) await sandbox.call('commands.kill', { pid }, { signal })
    }
    const journal = await new Journal(sandbox, turn, cli.journals).restore(signal)
    const start = cli.start(launchOf(context), { ...how, journal })
    for (const [path, text] of Object.entries(start.files)) await writeFile(sandbox, path, text, signal)
    return { start, journal }
  }

  async #interrupt(): Promise<void> {
    const { wire, conversation } = this.#warm ?? {}
    try {
      if (conversation) return await conversation.interrupt(AbortSignal.timeout(GRACE_MS))
    } catch {
      // The next turn starts it again, from its journal.
    }
    await wire?.kill()
    this.#warm = undefined
  }
}

function launchOf({ target, tools, steward }: HarnessContext): Launch {
  const { api, modelId, thinking, maxOutputTokens, contextTokens } = target
  const model = { api, modelId, thinking, maxOutputTokens, contextTokens }
  return { ...model, tools: tools[0] && sha256(JSON.stringify(tools)), isBriefed: Boolean(steward) }
}
