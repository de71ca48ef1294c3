import { type ErrorCode, HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import { ARTIFACTS } from '../../protocol/workspace.js'
import { bodyOf } from '../collection.js'
import { showAgent } from '../definitions.js'
import { environmentIdOf, showEnvironment } from '../environment.js'
import { Outline, type Question } from '../outline.js'
import { inOrder, mapPage, type Page, pageOf } from '../paging.js'
import { sentenceOf } from '../refusals.js'
import { type Paging, secondsOf, showUsage } from '../shapes/fields.js'
import type { ArtifactObject, ItemObject, SessionObject, TurnObject } from '../shapes/sessions.js'
import { showAction, showInput, showItem, turnIdIn } from './items.js'
import type { Ledger } from './ledger.js'
import type { Hosted, HostedTurn } from './records.js'
import type { Runners } from './runners.js'

/** OpenAI's names for why a turn has failed, each with the codes that it stands for. Any other is a `server_error`. */
const FAILURES: Record<string, ErrorCode[]> = {
  session_budget_exceeded: ['budget_exceeded'],
  usage_limit_exceeded: ['quota_exceeded', 'limit_exceeded'],
  rate_limit_exceeded: ['rate_limited'],
  server_overloaded: ['host_full'],
  authentication_error: ['key_missing', 'key_refused', 'credential_error'],
  connection_failed: ['connection_refused'],
  invalid_request: ['invalid_argument', 'permission_denied', 'unsupported', 'unsafe_path', 'conflict'],
  resource_not_found: ['not_found'],
  request_timeout: ['timeout'],
  sandbox_error: ['build_failed', 'boot_failed', 'sandbox_stopped', 'guest_silent', 'channel_reset', 'harness_failed'],
  internal_error: ['internal'],
}

/** One hosted session, with its turns, items and artifacts, as OpenAI's clients read it. */
export class View {
  constructor(
    private readonly parts: { ledger: Ledger; runners: Runners },
    readonly hosted: Hosted,
  ) {}

  get session(): SessionObject {
    const { ledger, runners } = this.parts
    const { id, agent, harness, environment, metadata, sessionId, limitCents, halt, usage, lifetimeMs } = this.hosted
    const shift = runners.shiftOf(id)
    const costUsd = sessionId ? ledger.sessionOf(this.hosted)?.outside.account.spending.costUsd : 0
    return {
      ...{ id, object: 'agent.session', status: ledger.statusOf(this.hosted), required_actions: [] },
      ...(shift && waitingFor(shift.questions, shift.turn.id)),
      error: halt?.status === 'failed' ? sentenceOf(halt.error) : null,
      ...{ agent: showAgent(agent), environment: showEnvironment(environment, id), metadata, vault_ids: [] },
      usage: usage && showUsage(usage),
      spend_control: { limit: limitCents, consumed: typeof costUsd === 'number' ? Math.round(costUsd * 100) : null },
      expires_after: lifetimeMs === null ? null : { anchor: 'last_active_at', minutes: lifetimeMs / 60_000 },
      ...{ created_at: secondsOf(this.hosted.createdAt), last_active_at: secondsOf(this.hosted.activeAt) },
      hutch: { session_id: sessionId, harness },
    }
  }

  findTurn(id: string): HostedTurn {
    return this.parts.ledger.turns.find(id, ({ hostedId }) => hostedId === this.hosted.id)
  }

  showTurn({ id, hostedId, state, error, usage, createdAt, startedAt, endedAt }: HostedTurn): TurnObject {
    const isWaiting = Boolean(this.parts.runners.shiftOf(hostedId)?.questions.length)
    const code = Object.keys(FAILURES).find((name) => error && FAILURES[name]?.includes(error.code)) ?? 'server_error'
    return {
      ...{ id, object: 'agent.session.turn', session_id: hostedId, agent_id: this.hosted.agent.id, subagent_id: null },
      status: state === 'running' ? (isWaiting ? 'waiting' : 'in_progress') : state,
      error: error && { code, message: sentenceOf(error) },
      usage: usage && showUsage(usage),
      created_at: secondsOf(createdAt),
      started_at: startedAt && secondsOf(startedAt),
      completed_at: endedAt && secondsOf(endedAt),
    }
  }

  turns(paging: Paging): Page<TurnObject> {
    const page = this.parts.ledger.turns.page(paging, 'hosted_id = ?', this.hosted.id)
    return mapPage(page, (turn) => this.showTurn(turn))
  }

  /** Of one turn, or of all. Only the turns that the page is from are read. */
  items({ after, limit, order }: Paging, only?: HostedTurn): Page<ItemObject> {
    const { ledger } = this.parts
    const [from, start] = order === 'asc' ? ['>=', ''] : ['<=', '~']
    const condition = `hosted_id = ? AND id ${from} ? ORDER BY id ${order} LIMIT ?`
    // Each turn has an item at least.
    const turns = only
      ? [only]
      : ledger.turns.where(condition, this.hosted.id, after ? turnIdIn(after) : start, limit + 2)
    function* items(): Generator<ItemObject> {
      for (const turn of turns) {
        const output = new Outline().itemsOf(ledger.logged(turn)).map((item) => showItem(item, turn.id))
        yield* inOrder([...showInput(ledger.turns.payloadOf(turn.id) ?? [], turn.id), ...output], order)
      }
    }
    return pageOf(items(), limit, after)
  }

  /** A deleted one still marks a place in the list. */
  artifacts({ after, limit, order }: Paging, environmentId: string | undefined): Page<ArtifactObject> {
    const kept = new Set(this.#artifacts().map(({ id }) => id))
    const listed = this.#artifacts({ withRemoved: true }).filter(
      ({ id, environment_id: own }) => id === after || (kept.has(id) && own === (environmentId || own)),
    )
    return pageOf(inOrder(listed, order), limit, after)
  }

  artifact(id: string): { info: ArtifactObject; read(): Buffer; remove(): void } {
    const store = this.parts.ledger.sessionOf(this.hosted)?.artifacts
    const info = this.#artifacts().find((one) => one.id === id)
    if (store && info) return { info, read: () => store.read(bodyOf(id)), remove: () => store.remove(bodyOf(id)) }
    throw new HutchError('not_found', `There is no artifact "${inline(id)}".`, 'Check the id.')
  }

  /** Those of the turns that are over, oldest first. */
  #artifacts(options?: { withRemoved: boolean }): ArtifactObject[] {
    const { ledger } = this.parts
    const { id } = this.hosted
    const over = ledger.turns.where('hosted_id = ? AND ended_at IS NOT NULL', id)
    const turns = new Map(over.flatMap((turn) => turn.spans.map((span) => [span.turn, turn])))
    return (ledger.sessionOf(this.hosted)?.artifacts.list(options) ?? []).flatMap(
      ({ artifactId, turn, name, size }) => {
        const { id: turnId, endedAt } = turns.get(turn) ?? {}
        if (!turnId || !endedAt) return []
        return {
          ...{
            id: `artifact_${artifactId}`,
            object: 'agent.session.artifact' as const,
            session_id: id,
            turn_id: turnId,
          },
          ...{ environment_id: environmentIdOf(id), path: `${ARTIFACTS}/${name}`, size_bytes: size },
          created_at: secondsOf(endedAt),
        }
      },
    )
  }
}

/** The state of a session that is in a turn. */
export const waitingFor = (
  questions: Question[],
  turnId: string,
): Pick<SessionObject, 'status' | 'required_actions'> => ({
  status: questions.length > 0 ? 'requires_action' : 'in_progress',
  required_actions: questions.map((question) => showAction(question, turnId)),
})
