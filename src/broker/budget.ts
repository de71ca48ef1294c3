import type { Budget, Spending } from '../protocol/budget-api.js'
import { HutchError } from '../protocol/errors.js'
import type { Usage } from '../protocol/events.js'
import { destinationOf, isLoopbackHost } from '../protocol/hosts.js'
import { fits } from '../protocol/patterns.js'
import type { Auditor } from '../store/audit.js'
import type { Config } from '../store/config.js'
import type { Database } from '../store/database.js'
import { emit } from '../store/signals.js'
import { modelName } from './model.js'
import { costOf, priceOf } from './prices.js'
import type { Target } from './profiles.js'

interface Row {
  limits: string
  requests: number
  tokens: number
  costUsd: number
  unpriced: number
}

interface Objection {
  rule: string
  error: HutchError
}

/** Whose spending is counted together, and how a refusal speaks of it. */
export interface Purse {
  id: string
  /** In place of the one that is stored. */
  budget?: Budget
  holder: string
  title: string
  hintFor(key: keyof Budget): string
}

const NOTHING_SPENT: Row = { limits: '{}', requests: 0, tokens: 0, costUsd: 0, unpriced: 0 }

/** That of a session and its forks. */
export const familyPurse = (id: string): Purse => ({
  ...{ id, holder: 'This session', title: "The session's budget" },
  hintFor: (key) => `Resume it with another ${BUDGET_FLAGS[key]}, or budget.${key} in the SDK.`,
})

/** What has been spent from a purse, and may be. Its own budget and that of config.yaml both hold. */
export class Account {
  constructor(
    private readonly db: Database,
    private readonly purse: Purse,
    private readonly config: () => Config,
    private readonly audit: Auditor,
  ) {}

  get spending(): Spending {
    const { limits, requests, tokens, costUsd, unpriced } = this.#row
    return { budget: this.purse.budget ?? JSON.parse(limits), requests, tokens, costUsd: unpriced > 0 ? null : costUsd }
  }

  /** Changes the limits that `budget` names. */
  limit(budget: Budget): void {
    const limits = JSON.stringify({ ...this.spending.budget, ...budget })
    const sql =
      'INSERT INTO budgets (family_id, limits) VALUES (?, ?) ON CONFLICT DO UPDATE SET limits = excluded.limits'
    this.db.run(sql, this.purse.id, limits)
  }

  /** Throws if no request may be made to that model. */
  requireRoomFor(target: Target): void {
    const objection = this.#objectionTo(target)
    if (!objection) return
    this.audit({ kind: 'model', target: modelName(target), verdict: 'denied', rule: objection.rule })
    throw objection.error
  }

  /** Makes one request to a model, if it may be made, and books it. Its cost is null if the price is unknown. */
  async spend<Reply extends { usage: Usage }>(
    target: Target,
    request: () => Promise<Reply>,
  ): Promise<Reply & { costUsd: number | null }> {
    const model = modelName(target)
    this.requireRoomFor(target)
    // Counted first, so that forks that ask at once cannot all have the last one.
    const sql =
      'INSERT INTO budgets (family_id, requests) VALUES (?, 1) ON CONFLICT DO UPDATE SET requests = requests + 1'
    this.db.run(sql, this.purse.id)
    const entry = this.audit({ kind: 'model', target: model, verdict: 'allowed', rule: 'within budget' })
    const price = priceOf(model, this.config())
    const reply = await request().catch((error) => {
      entry.complete({ error: HutchError.from(error).code })
      throw error
    })
    const costUsd = price ? costOf(reply.usage, price) : null
    this.db.run(
      'UPDATE budgets SET tokens = tokens + ?, cost_usd = cost_usd + ?, unpriced = unpriced + ? WHERE family_id = ?',
      ...[reply.usage.inputTokens + reply.usage.outputTokens, costUsd ?? 0, price ? 0 : 1, this.purse.id],
    )
    entry.complete({ ...reply.usage, costUsd })
    emit('tokens', reply.usage)
    return { ...reply, costUsd }
  }

  #objectionTo(target: Target): Objection | undefined {
    const config = this.config()
    const offline = offlineError(target, config)
    if (offline) return { rule: 'offline', error: offline }
    const model = modelName(target)
    const [spent, isPriced] = [this.#row, priceOf(model, config) !== undefined]
    const inConfig = (key: keyof Budget): string => `Change session.budget.${key} in config.yaml.`
    return (
      objectionOf(config.session.budget, { model, isPriced, spent }, 'session.budget', {
        ...this.purse,
        hintFor: inConfig,
      }) ?? objectionOf(this.spending.budget, { model, isPriced, spent }, 'budget', this.purse)
    )
  }

  get #row(): Row {
    const sql = 'SELECT limits, requests, tokens, cost_usd AS costUsd, unpriced FROM budgets WHERE family_id = ?'
    return this.db.get(sql, this.purse.id) ?? NOTHING_SPENT
  }
}

/** Offline, only a model on this machine may be asked. */
export function offlineError({ provider, baseUrl }: Target, { connectivity }: Config): HutchError | undefined {
  if (connectivity !== 'offline' || isLoopbackHost(destinationOf(new URL(baseUrl))?.host ?? '')) return undefined
  const hint = 'Use a local model, or run "hutch config set connectivity direct".'
  return new HutchError('permission_denied', `Connectivity is offline, and ${provider} is not on this machine.`, hint)
}

export const BUDGET_FLAGS = {
  models: '--allow-model',
  tokens: '--max-tokens',
  costUsd: '--max-cost',
  requests: '--max-requests',
}

function objectionOf(
  budget: Budget,
  { model, isPriced, spent }: { model: string; isPriced: boolean; spent: Row },
  name: string,
  { holder, title, hintFor }: Purse,
): Objection | undefined {
  const objection = (key: keyof Budget, message: string, hint = hintFor(key)): Objection => ({
    rule: `${name}.${key}`,
    error: new HutchError(key === 'models' ? 'permission_denied' : 'budget_exceeded', message, hint),
  })
  if (budget.models && !budget.models.some((pattern) => fits(pattern, model))) {
    return objection('models', `${holder} may not use ${model}. It may use: ${budget.models.join(', ') || 'none'}.`)
  }
  if (budget.costUsd !== undefined && !isPriced) {
    const hint = `Give its price for a million tokens: hutch config set prices.${model} '{input: 1, output: 5}'`
    return objection('costUsd', `The price of ${model} is unknown, so the limit on cost cannot be kept.`, hint)
  }
  for (const key of ['requests', 'tokens', 'costUsd'] as const) {
    const limit = budget[key]
    if (limit === undefined || spent[key] < limit) continue
    const show = (amount: number): string =>
      key === 'costUsd' ? `$${Number(amount.toFixed(4))}` : amount.toLocaleString('en')
    const unit = key === 'costUsd' ? '' : ` ${key}`
    return objection(key, `${title} is spent: ${show(spent[key])} of ${show(limit)}${unit}.`)
  }
  return undefined
}
