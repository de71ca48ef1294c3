import { Definitions } from './definitions.js'
import { HostedSessions } from './hosted/hosted-sessions.js'
import { Ledger } from './hosted/ledger.js'
import { Runners } from './hosted/runners.js'
import { Models } from './models.js'
import { Receipts } from './receipts.js'
import { Responses } from './responses/responses.js'
import type { Surroundings } from './surroundings.js'
import { Deliveries } from './webhooks/deliveries.js'
import { Endpoints } from './webhooks/endpoints.js'

/** The Agents API: sessions and ghosts, for OpenAI's clients. */
export class Agents {
  readonly definitions: Definitions
  readonly models: Models
  readonly endpoints: Endpoints
  readonly deliveries: Deliveries
  readonly ledger: Ledger
  readonly runners: Runners
  readonly receipts: Receipts
  readonly hosted: HostedSessions
  readonly responses: Responses

  constructor(home: Surroundings) {
    this.definitions = new Definitions(home.db, home.config)
    this.models = new Models(home, this.definitions)
    this.endpoints = new Endpoints(home.db, home.broker)
    this.deliveries = new Deliveries(home, this.endpoints)
    this.ledger = new Ledger(home, this.deliveries)
    this.runners = new Runners(home, this.ledger)
    this.receipts = new Receipts(home.db)
    this.hosted = new HostedSessions(home, this)
    this.responses = new Responses(home, this)
  }

  get isBusy(): boolean {
    return this.runners.isBusy || this.deliveries.isBusy
  }

  /** Takes up what an earlier daemon left. */
  recover(): void {
    this.responses.recover()
    this.runners.recover()
  }

  /** Called often. */
  tick(): void {
    this.responses.tick()
    this.deliveries.tick()
    this.hosted.expire()
    this.runners.tick()
  }

  /** Called now and then. */
  trim(): void {
    this.receipts.trim()
    this.responses.trim()
  }

  async stopAll(): Promise<void> {
    await Promise.all([this.runners.stopAll(), this.deliveries.stop()])
  }
}
