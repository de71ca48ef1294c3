import { Account, familyPurse } from '../../broker/budget.js'
import { HutchError } from '../../protocol/errors.js'
import { requireIsolation, type Tenant } from '../../sandboxes/factory.js'
import type { Auditor } from '../../store/audit.js'
import { changed, type Definition, type Definitions, plainAgent } from '../definitions.js'
import { engineOf, storedTarget } from '../engine.js'
import { overlaid, splitFiles } from '../environment.js'
import type { Question } from '../outline.js'
import type { Page } from '../paging.js'
import { promptOf, saying } from '../prompt.js'
import type { Claim, Receipts } from '../receipts.js'
import { about, blame, refusal } from '../refusals.js'
import type { EnvironmentRequest, InlineFile } from '../shapes/environment.js'
import type { Metadata, Paging } from '../shapes/fields.js'
import type { InputEvent } from '../shapes/input.js'
import type { SessionChange, SessionRequest } from '../shapes/sessions.js'
import { type Surroundings, tenantOf } from '../surroundings.js'
import type { Ledger } from './ledger.js'
import type { Hosted } from './records.js'
import type { Runners } from './runners.js'
import { limitSpending, notWaiting } from './shift.js'

const MAX_SESSIONS = 10_000

/** A hosted session that is yet to be stored. */
export interface Draft {
  fields: Omit<Hosted, 'id'>
  files: InlineFile[]
}

export interface Filter {
  agentId: string | undefined
  metadata: Metadata
}

/** What callers do with hosted sessions. Each request is checked whole, and then stored whole. */
export class HostedSessions {
  constructor(
    private readonly home: Surroundings,
    private readonly parts: { ledger: Ledger; runners: Runners; receipts: Receipts; definitions: Definitions },
  ) {}

  find(id: string, project: string): Hosted {
    return this.parts.ledger.sessions.find(id, (hosted) => hosted.project === project && !hosted.isForResponses)
  }

  page(paging: Paging, { agentId, metadata }: Filter, project: string): Page<Hosted> {
    const condition = `project = ? AND NOT json ->> 'isForResponses' AND ifnull(json ->> '$.agent.id' = ?, 1)
      AND NOT EXISTS (SELECT key, value FROM json_each(?)
        EXCEPT SELECT key, value FROM json_each(hosted_sessions.json, '$.metadata'))`
    return this.parts.ledger.sessions.page(paging, condition, project, agentId ?? null, JSON.stringify(metadata))
  }

  async create(request: SessionRequest, caller: Tenant, claim: Claim): Promise<Hosted> {
    const { ledger, runners, receipts } = this.parts
    const id = await receipts.once(claim, async () => {
      const messages = firstMessagesOf(request)
      const { fields, files } = this.draft(...this.#agentOf(request, caller.project), caller, 'agent.model')
      const draft = { fields: { ...fields, ...termsOf(request) }, files }
      await this.requireAble(draft.fields, caller, 'agent.model')
      return () => {
        const hosted = this.add(draft)
        ledger.announce(hosted, 'agent.session.created')
        if (messages) ledger.queue(hosted.id, messages)
        return hosted.id
      }
    })
    runners.work(id)
    return this.find(id, caller.project)
  }

  /** `param` is where the request names the model. */
  draft(agent: Definition, request: EnvironmentRequest | null, caller: Tenant, param: string): Draft {
    const { config, catalogue } = this.home
    const [environment, files] = splitFiles(request)
    const { harness } = about(param, () => engineOf(agent.model, config()))
    const template = environment.environment_template_id
    if (template) about('environment.environment_template_id', () => catalogue.find(template, caller.project))
    const now = Date.now()
    const fields = {
      ...{ ...tenantOf(caller), agent, harness, environment, metadata: {}, isForResponses: false, sessionId: null },
      ...{ limitCents: null, halt: null, usage: null, createdAt: now, activeAt: now, lifetimeMs: null },
    }
    return { fields, files }
  }

  add({ fields, files }: Draft): Hosted {
    const { sessions } = this.parts.ledger
    sessions.requireRoom(fields.project, MAX_SESSIONS)
    return sessions.add(fields, files)
  }

  /** Throws now what a turn would fail with at once: a missing key, a model that is not allowed, a spent budget. */
  async requireAble(
    hosted: Omit<Hosted, 'id'>,
    caller: Tenant,
    param: string,
    model = hosted.agent.model,
  ): Promise<void> {
    const { db, broker, config, sessions } = this.home
    const { project, harness, sessionId, limitCents, halt } = hosted
    if (halt?.status === 'failed')
      throw new HutchError('conflict', `The session has failed. ${halt.error.message}`, 'Create another.')
    const engine = about(param, () => engineOf(model, config(), harness))
    const target = await storedTarget(broker, engine, hosted).catch((error) => Promise.reject(blame(param, error)))
    const audit: Auditor = (decision) => broker.audit.record({ project, sandboxId: null }, decision)
    const unspent = { ...familyPurse(''), budget: limitCents === null ? {} : { costUsd: limitCents / 100 } }
    const session = sessionId ? sessions.find(sessionId, project) : undefined
    if (session) requireIsolation(caller, session.sandbox.record.isolation)
    const account = session?.outside.account ?? new Account(db, unspent, config, audit)
    account.requireRoomFor(target)
  }

  /** The agent's settings hold from the next turn, and a limit on spending at once. */
  update(hosted: Hosted, change: SessionChange): Hosted {
    const { ledger } = this.parts
    const agent = changed(hosted.agent, change.agent ?? {}, 'agent.')
    about('agent.model', () => engineOf(agent.model, this.home.config(), hosted.harness))
    const isRelimited = change.spend_control !== undefined
    const halt = isRelimited && hosted.halt?.status === 'budget_reached' ? null : hosted.halt
    return this.home.db.durably(() => {
      const updated = ledger.sessions.update(hosted.id, { ...termsOf(change), agent, halt })
      const session = isRelimited && ledger.sessionOf(updated)
      if (session) limitSpending(session, updated)
      return updated
    })
  }

  /** All of the events are taken, in order, or none is. */
  async post(hosted: Hosted, events: InputEvent[], caller: Tenant, claim: Claim): Promise<void> {
    const { runners, receipts } = this.parts
    await receipts.once(claim, async () => {
      const messages = events.flatMap((event, at) => ('input' in event ? [{ ...event, at }] : []))
      for (const { input, at } of messages) about(`events[${at}].input`, () => promptOf(input))
      if (messages.length > 0) await this.requireAble(hosted, caller, 'agent.model')
      return () => {
        const taken = new Set<Question>()
        const answers = events.flatMap((event, at) => this.#store(hosted.id, event, `events[${at}]`, taken) ?? [])
        // Last, since a turn cannot give an answer back if the transaction fails.
        for (const give of answers) give()
        return hosted.id
      }
    })
    runners.work(hosted.id)
  }

  /** Called often. It goes by the calendar. */
  expire(): void {
    const { ledger, runners } = this.parts
    const idle = 'NOT EXISTS (SELECT 1 FROM hosted_turns WHERE ended_at IS NULL AND hosted_id = hosted_sessions.id)'
    for (const hosted of ledger.sessions.where(`expires_at <= ? AND ${idle} LIMIT 10`, Date.now())) {
      // Someone else holds its session, which counts as use.
      runners.remove(hosted).catch(() => ledger.sessions.update(hosted.id, { activeAt: Date.now() }))
    }
  }

  #store(hostedId: string, event: InputEvent, param: string, taken: Set<Question>): (() => void) | undefined {
    const { ledger, runners } = this.parts
    if (event.type === 'agent.session.input.message') return void ledger.queue(hostedId, event.input)
    if (event.type === 'agent.session.input.cancel') {
      const turn = ledger.openTurnOf(hostedId)
      return void (turn && ledger.turns.update(turn.id, { isCancelled: true }))
    }
    const shift = runners.shiftOf(hostedId)
    if (!shift) throw notWaiting(event, param)
    return shift.accept(event, param, taken)
  }

  #agentOf(request: SessionRequest, project: string): [Definition, EnvironmentRequest | null] {
    const { agent: { id: ownId, ...change } = {}, agent_id: id = ownId, environment } = request
    if (ownId && ownId !== id) throw refusal('agent.id', 'agent.id and agent_id differ.', 'Give one of them.')
    if (environment && change.default_environment)
      throw refusal('environment', 'There is an agent.default_environment too.', 'Give one of them.')
    const saved = id === undefined ? undefined : about('agent_id', () => this.parts.definitions.find(id, project))
    const base = saved ?? (change.model && plainAgent(change.model))
    if (!base) throw refusal('agent.model', 'The session has no model.', 'Give agent_id, or an agent with a model.')
    return [
      changed(base, change, 'agent.'),
      overlaid(saved?.environment ?? null, environment ?? change.default_environment),
    ]
  }
}

function firstMessagesOf({ input, events, stream }: SessionRequest) {
  const [event] = events ?? []
  if (input != null && event) throw refusal('events', 'There is an input too.', 'Give the message in one of them.')
  const messages = typeof input === 'string' ? saying(input) : (input ?? event?.input)
  if (messages) about(event ? 'events[0].input' : 'input', () => promptOf(messages))
  else if (stream) throw refusal('input', 'With no input there is nothing to stream.', 'Give one, or leave stream out.')
  return messages
}

/** Only those that the request names. */
const termsOf = ({
  metadata,
  spend_control: spend,
  expires_after: expiry,
}: Omit<SessionChange, 'agent'>): Partial<Hosted> => ({
  ...(metadata !== undefined && { metadata: metadata ?? {} }),
  ...(spend !== undefined && { limitCents: spend?.limit ?? null }),
  ...(expiry !== undefined && { lifetimeMs: expiry && expiry.minutes * 60_000 }),
})
