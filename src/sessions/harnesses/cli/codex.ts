import { randomUUID } from 'node:crypto'
import * as z from 'zod'
import type { Image } from '../../../broker/conversation.js'
import { USER_HOME, WORKSPACE } from '../../../protocol/workspace.js'
import * as cli from './cli.js'
import { callOf, commandIn, itemSchema, outcomeOf } from './codex-items.js'
import type { Stage } from './stage.js'
import type { Wire } from './wire.js'

const HOME = `${USER_HOME}/.codex`

/** Each of these calls OpenAI or uses the provider's own tools, or would hide a failure. */
const OFF = [
  ...['apps', 'plugins', 'remote_plugin', 'tool_suggest', 'image_generation', 'browser_use', 'computer_use'],
  ...['api_key_model_discovery', 'daemon_auto_start', 'enable_request_compression', 'unbounded_connection_retries'],
]

/** Its screen would otherwise offer a newer model, which the relay would refuse. */
const CONFIG = `projects."${WORKSPACE}".trust_level = "trusted"

[notice.model_migrations]
"gpt-5.5" = "gpt-6-sol"
"gpt-5.6-sol" = "gpt-6-sol"
"gpt-5.6-terra" = "gpt-6-sol"
"gpt-5.6-luna" = "gpt-6-luna"
`

/**
 * A rule of the project's, or one given on its screen, would let a command run unasked. Its server has no flag against
 * that, but it sets all rules aside if one file of them does not parse.
 */
const NO_RULES = 'Hutch asks about every command, so this file must not parse.\n'

export const codex: cli.Cli = {
  title: 'Codex',
  apis: ['openai-responses'],
  journals: `${HOME}/sessions`,

  start({ modelId, thinking, tools, isBriefed }, { journal, isScreen }) {
    // Flags outrank the project's own config.toml. The sandbox is the boundary, so Codex needs none of its own.
    const settings = {
      ...{ model: modelId, model_provider: 'hutch', model_reasoning_effort: thinking, model_reasoning_summary: 'auto' },
      ...{ sandbox_mode: 'danger-full-access', web_search: 'disabled', check_for_update_on_startup: false },
      ...{ 'analytics.enabled': false, 'feedback.enabled': false },
      ...(!isBriefed && { developer_instructions: cli.BRIEFING }),
      ...Object.fromEntries(OFF.map((name) => [`features.${name}`, false])),
      // What it types into a command's terminal, such as a shell's, is neither asked about nor shown.
      'features.unified_exec_tty': isScreen,
      ...within('model_providers.hutch', {
        ...{ name: 'Hutch', base_url: `${cli.RELAY_URL}/v1`, env_key: 'HUTCH_RELAY_KEY', wire_api: 'responses' },
        // The relay has tried again already.
        ...{ request_max_retries: 0, stream_max_retries: 2 },
      }),
      ...(tools &&
        within('mcp_servers.hutch', {
          ...{ url: cli.MCP_URL, required: true, default_tools_approval_mode: 'approve' },
          ...{ startup_timeout_sec: 300, tool_timeout_sec: cli.TOOL_SECONDS },
        })),
    }
    const flags = Object.entries(settings).flatMap(([key, value]) =>
      value === undefined ? [] : ['-c', `${key}=${JSON.stringify(value)}`],
    )
    const resume = journal ? ['resume', cli.idIn(journal)] : []
    return {
      argv: [cli.ENTRY, ...(isScreen ? resume : ['app-server']), ...flags],
      envs: { CODEX_HOME: HOME, HUTCH_RELAY_KEY: cli.PLACEHOLDER_KEY },
      files: { [`${HOME}/config.toml`]: CONFIG, [`${HOME}/rules/hutch.rules`]: isScreen ? '' : NO_RULES },
    }
  },

  async connect(wire, { modelId: model }, journal, signal) {
    const conversation = new CodexConversation(wire)
    await conversation.open(model, journal && cli.idIn(journal), signal)
    return conversation
  },
}

const within = (table: string, values: object): object =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [`${table}.${key}`, value]))

const text = z.string().nullish()
const failure = z.object({ message: z.string() }).nullish()

/** JSON-RPC: a reply has no method, and a notification no id. */
const lineSchema = z.object({
  id: z.union([z.number(), z.string()]).optional(),
  method: z.string().optional(),
  error: failure,
  result: z
    .object({ thread: z.object({ id: z.string() }).optional() })
    .optional()
    .catch(undefined),
  params: z
    .object({
      ...{ threadId: text, itemId: text, delta: text, command: text, serverName: text, message: text },
      item: itemSchema.optional().catch(undefined),
      turn: z.object({ id: z.string(), status: z.string(), error: failure }).optional(),
    })
    .catch({}),
})
type Line = z.output<typeof lineSchema>

const DELTAS = new Map<string | undefined, 'text' | 'thinking'>([
  ['item/agentMessage/delta', 'text'],
  ['item/reasoning/summaryTextDelta', 'thinking'],
  ['item/reasoning/textDelta', 'thinking'],
])

class CodexConversation implements cli.Conversation {
  /** It accepts a message at once, but drops it if the turn ends before an item shows that the model has it. */
  readonly #steering = new Map<unknown, () => void>()
  /** The items that are under way, and the messages that were streamed. */
  readonly #items = new Map<string, z.output<typeof itemSchema>>()
  readonly #streamed = new Set<unknown>()
  #early: (() => void)[] = []
  #lastId = 0
  #threadId = ''
  #turnId: string | undefined

  constructor(private readonly wire: Wire) {}

  async open(model: string, threadId: string | undefined, signal: AbortSignal): Promise<void> {
    const call = async (method: string, params: object): Promise<Line['result']> => {
      const id = this.#request(method, params)
      for (;;) {
        const line = await this.wire.next(lineSchema, signal)
        if (line.id !== id || line.method) continue
        if (line.error) throw this.wire.failure(line.error.message)
        return line.result
      }
    }
    await call('initialize', { clientInfo: { name: 'hutch', version: '1' }, capabilities: { experimentalApi: true } })
    this.wire.send({ method: 'initialized' })
    const terms = { model, cwd: WORKSPACE, approvalPolicy: 'untrusted', approvalsReviewer: 'user' }
    const opened = await (threadId
      ? call('thread/resume', { ...terms, threadId, excludeTurns: true })
      : call('thread/start', terms))
    this.#threadId = opened?.thread?.id ?? ''
  }

  prompt(words: string, images: Image[], stage: Stage): Promise<void> {
    const pictures = images.map(({ mediaType, base64 }) => ({
      type: 'image',
      url: `data:${mediaType};base64,${base64}`,
    }))
    return this.#play('turn/start', { input: [...pictures, { type: 'text', text: words }] }, stage)
  }

  compact(stage: Stage): Promise<void> {
    stage.isCompacting = true
    return this.#play('thread/compact/start', {}, stage)
  }

  steer(words: string, onTaken: () => void): void {
    if (!this.#turnId) return void this.#early.push(() => this.steer(words, onTaken))
    const [clientUserMessageId, input] = [randomUUID(), [{ type: 'text', text: words }]]
    this.#steering.set(clientUserMessageId, onTaken)
    this.#request('turn/steer', { threadId: this.#threadId, expectedTurnId: this.#turnId, clientUserMessageId, input })
  }

  async interrupt(signal: AbortSignal): Promise<void> {
    const isRunning = [...this.#items.values()].some(({ type }) => type === 'commandExecution')
    if (isRunning || !this.#turnId) throw this.wire.failure('it would leave its command running')
    this.#request('turn/interrupt', { threadId: this.#threadId, turnId: this.#turnId })
    while (!this.#isEnd(await this.wire.next(lineSchema, signal)));
  }

  #request(method: string, params: object): number {
    this.wire.send({ id: ++this.#lastId, method, params })
    return this.#lastId
  }

  #isEnd({ method, params }: Line): boolean {
    return method === 'turn/completed' && params.threadId === this.#threadId
  }

  async #play(method: string, params: object, stage: Stage): Promise<void> {
    for (const known of [this.#steering, this.#items, this.#streamed]) known.clear()
    ;[this.#turnId, this.#early] = [undefined, []]
    const id = this.#request(method, { threadId: this.#threadId, ...params })
    for (;;) {
      const line = await this.wire.next(lineSchema, stage.signal)
      const { turn } = line.params
      if (this.#isEnd(line)) {
        if (turn?.status === 'completed') return
        throw this.wire.failure(turn?.error?.message ?? `its turn was ${turn?.status}`)
      }
      if (!line.method) {
        if (line.id === id && line.error) throw this.wire.failure(line.error.message)
      } else if (line.id === undefined) this.#follow(line, stage)
      else {
        stage.keep(line)
        void this.#answer(line, stage)
      }
    }
  }

  #follow({ method, params: { threadId, turn, item, itemId, delta } }: Line, stage: Stage): void {
    const isOwn = threadId === this.#threadId
    const kind = DELTAS.get(method)
    if (kind && isOwn) {
      if (!this.#streamed.has(itemId)) stage.keep(itemId)
      this.#streamed.add(itemId)
      stage.say(kind, delta ?? '')
    }
    if (method === 'turn/started' && isOwn) {
      this.#turnId = turn?.id
      for (const steer of this.#early.splice(0)) steer()
    }
    if (!item) return
    this.#steering.get(item.clientId)?.()
    this.#steering.delete(item.clientId)
    if (item.type === 'contextCompaction' && isOwn) stage.isCompacting = method === 'item/started'
    if (item.type === 'contextCompaction' && stage.isCompacting) stage.compacting()
    const call = callOf(item)
    if (call) stage.call(item.id, call.name, call.input)
    if (method === 'item/started') {
      stage.keep(item)
      return void this.#items.set(item.id, item)
    }
    this.#items.delete(item.id)
    if (call) stage.result(item.id, ...outcomeOf(item))
    else if (item.type === 'contextCompaction' && isOwn) stage.compacted()
    else if (item.type === 'agentMessage' && isOwn && !this.#streamed.has(item.id)) stage.say('text', item.text ?? '')
  }

  async #answer({ id, method, params }: Line, stage: Stage): Promise<void> {
    const callId = params.itemId ?? ''
    const item = this.#items.get(callId)
    const decision = async (verdict: Promise<boolean>): Promise<string> => ((await verdict) ? 'accept' : 'decline')
    let result: object | undefined
    if (method === 'item/commandExecution/requestApproval') {
      result = { decision: await decision(stage.mayRun(callId, commandIn(params.command ?? item?.command ?? ''))) }
    } else if (method === 'item/fileChange/requestApproval') {
      const paths = item?.changes?.flatMap(({ path, kind }) => [path, kind.move_path ?? path]) ?? []
      result = {
        decision: await decision(stage.mayEdit(callId, 'apply_patch', (item && callOf(item)?.input) ?? {}, paths)),
      }
    } else if (method === 'mcpServer/elicitation/request') {
      const verdict = stage.mayUse(callId, params.serverName ?? '', { request: params.message })
      result = { action: await decision(verdict), content: null, _meta: null }
    }
    if (!stage.signal.aborted)
      this.wire.send(result ? { id, result } : { id, error: { code: -32601, message: 'Not offered.' } })
  }
}
