import type { Broker } from '../broker/broker.js'
import type { Account } from '../broker/budget.js'
import { type PackTool, Toolbox } from '../broker/mcp/toolbox.js'
import { resolveTarget, type Target } from '../broker/profiles.js'
import { until } from '../protocol/deadline.js'
import type { TurnTerms } from '../protocol/turn-api.js'
import type { Tenant } from '../sandboxes/factory.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import type { Means } from './harnesses/harness.js'
import { HostApprovals } from './host-approvals.js'
import type { Steward } from './steward.js'
import type { Turn } from './turn.js'

/** The owner's stores are not opened with another's variables. */
export function targetOf(
  { config, credentials }: Broker,
  { model, variables }: Pick<TurnTerms, 'model' | 'variables'>,
  { project }: Tenant,
): Promise<Target> {
  const own = project === LOCAL_PROJECT ? variables : {}
  return resolveTarget(model, config(), variables, (reference) => credentials.read(reference, own))
}

/** What a session has of the outside: a model on its account, its MCP servers, and an owner to ask about hosts. */
export class Outside {
  readonly #toolbox: Toolbox

  constructor(
    private readonly broker: Broker,
    private readonly sandbox: Sandbox,
    readonly account: Account,
  ) {
    this.#toolbox = new Toolbox(broker, sandbox.audit, sandbox.guest)
  }

  /** Opens it for as long as `work` runs. The client's variables are then forgotten. */
  async during(
    turn: Turn,
    { model, variables, askHosts: asks = false, tools: packed = [] }: TurnTerms,
    { tenant, steward, signal }: { tenant: Tenant; steward: Steward | undefined; signal: AbortSignal },
    work: (means: Means) => Promise<void>,
  ): Promise<void> {
    const { sandbox, broker } = this
    const { account } = steward ?? this
    const toolbox = this.#toolbox
    // The owner's servers are not another's to use.
    const isOwner = tenant.project === LOCAL_PROJECT
    const target = await until(targetOf(broker, { model, variables }, tenant), signal)

    const over = new AbortController()
    const terms = { asks, reachesPrivateHosts: tenant.reachesPrivateHosts === true }
    const hosts = new HostApprovals(turn, terms, over.signal)
    using _ = sandbox.egress.attend(hosts)
    try {
      // A host that is approved in the middle of a command needs its authorities to be there already.
      if (asks) await sandbox.reconfigure(signal)
      const { tools: listed, notices } = isOwner
        ? await toolbox.list(variables, signal, steward?.mcp)
        : { tools: [], notices: [] }
      for (const text of notices) turn.emit({ kind: 'notice', text })
      const run =
        (name: string): PackTool['run'] =>
        (input, signal) =>
          turn.request(name, input, signal)
      const tools = toolbox.add(steward?.tools ?? packed.map((tool) => ({ ...tool, run: run(tool.name) })), listed)
      await work({ target, account, fetch: broker.outbound.fetch, toolbox, tools, hosts, asksOwner: asks })
    } finally {
      over.abort()
      toolbox.endTurn()
    }
  }

  /** Ends the connections to its servers, until the next turn. */
  close(): Promise<void> {
    return this.#toolbox.close()
  }
}
