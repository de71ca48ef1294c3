import type * as z from 'zod'
import { HutchError } from '../protocol/errors.js'
import type { CommandRules } from '../protocol/turn-api.js'
import { requirePrefix } from '../sessions/command-rules.js'
import type { Config } from '../store/config.js'
import type { Database } from '../store/database.js'
import { newId } from '../store/ids.js'
import { Collection } from './collection.js'
import { engineOf } from './engine.js'
import { showDefault } from './environment.js'
import type { Page } from './paging.js'
import { about } from './refusals.js'
import type { AgentChange, AgentRequest, agentSchema, FunctionTool, savedAgentSchema } from './shapes/agents.js'
import type { EnvironmentRequest } from './shapes/environment.js'
import { type Metadata, type Paging, secondsOf } from './shapes/fields.js'

const MAX_AGENTS = 1000
const MAX_BYTES = 2 ** 20

const EVERY_COMMAND: CommandRules = { allow: ['*'], deny: [] }

/** Who an agent is. A session has a copy of its own, which later changes to the saved one leave alone. */
export interface Definition {
  id: string
  name: string | null
  model: string
  instructions: string | null
  tools: FunctionTool[]
  commands: CommandRules
}

export interface SavedAgent extends Definition {
  project: string
  metadata: Metadata
  environment: EnvironmentRequest | null
  createdAt: number
  updatedAt: number
}

const BLANK = { name: null, instructions: null, tools: [], commands: EVERY_COMMAND }

/** One that is not saved. */
export const plainAgent = (model: string): Definition => ({ ...BLANK, id: `agent_${newId()}${newId()}`, model })

/** A field that `change` leaves out stays, and null clears one. `at` is where in the request that is. */
export function changed(agent: Definition, change: AgentChange, at = ''): Definition {
  const { name = agent.name, model = agent.model, instructions = agent.instructions, tools = agent.tools } = change
  const commands = change.commands === undefined ? agent.commands : (change.commands ?? EVERY_COMMAND)
  for (const prefix of [...commands.allow, ...commands.deny]) about(`${at}commands`, () => requirePrefix(prefix))
  const functions = (tools ?? []).map(({ name, description, parameters }) => ({ name, description, parameters }))
  return { id: agent.id, name, model, instructions, tools: functions, commands }
}

/** The agents that projects have saved. */
export class Definitions {
  readonly #all: Collection<SavedAgent>

  constructor(
    private readonly db: Database,
    private readonly config: () => Config,
  ) {
    this.#all = new Collection(db, { table: 'agents', prefix: 'agent', noun: 'agent' })
  }

  create(request: AgentRequest, project: string): SavedAgent {
    this.#all.requireRoom(project, MAX_AGENTS)
    const blank = { ...BLANK, project, model: request.model, metadata: {}, environment: null }
    return this.db.durably(() => this.update(this.#all.add({ ...blank, createdAt: Date.now(), updatedAt: 0 }), request))
  }

  update(agent: SavedAgent, change: AgentChange): SavedAgent {
    const { metadata = agent.metadata, default_environment: environment = agent.environment } = change
    const next = { ...changed(agent, change), metadata: metadata ?? {}, environment, updatedAt: Date.now() }
    about('model', () => engineOf(next.model, this.config()))
    if (Buffer.byteLength(JSON.stringify(next)) > MAX_BYTES)
      throw new HutchError('limit_exceeded', 'A saved agent has 1 MiB at most.', 'Give large files to its sessions.')
    return this.db.durably(() => this.#all.update(agent.id, next))
  }

  find(id: string, project: string): SavedAgent {
    return this.#all.find(id, (agent) => agent.project === project)
  }

  page(paging: Paging, project: string): Page<SavedAgent> {
    return this.#all.page(paging, 'project = ?', project)
  }

  /** Oldest first, without reading more of them. */
  ids(project: string): { id: string; createdAt: number }[] {
    return this.db.all(
      `SELECT id, json ->> 'createdAt' AS createdAt FROM agents WHERE project = ? ORDER BY id`,
      project,
    )
  }

  remove({ id }: SavedAgent): void {
    this.#all.remove(id)
  }
}

export const showAgent = ({
  id,
  name,
  model,
  instructions,
  tools,
  commands,
}: Definition): z.output<typeof agentSchema> => ({
  ...{ id, name, model, instructions, commands },
  tools: tools.map((tool) => ({ type: 'function', ...tool, defer_loading: false })),
  multi_agent: { enabled: false, max_concurrent_subagents: null },
  reasoning: { effort: null, summary: null },
  service_tier: 'auto',
  text: { format: { type: 'text' }, verbosity: 'medium' },
})

export const showSavedAgent = (agent: SavedAgent): z.output<typeof savedAgentSchema> => ({
  ...showAgent(agent),
  object: 'agent',
  metadata: agent.metadata,
  default_environment: agent.environment && showDefault(agent.environment),
  created_at: secondsOf(agent.createdAt),
  updated_at: secondsOf(agent.updatedAt),
})
