import { randomBytes } from 'node:crypto'
import type * as z from 'zod'
import type { Broker } from '../../broker/broker.js'
import { HutchError } from '../../protocol/errors.js'
import type { Tenant } from '../../sandboxes/factory.js'
import type { Database } from '../../store/database.js'
import { Collection } from '../collection.js'
import type { Page } from '../paging.js'
import { refusal } from '../refusals.js'
import { type Paging, secondsOf } from '../shapes/fields.js'
import type { EndpointRequest, EventType, endpointSchema } from '../shapes/webhooks.js'
import { type Receiver, routeTo } from './post.js'

const MAX_ENDPOINTS = 20
const GRACE_MS = 24 * 60 * 60_000

export interface Endpoint extends Receiver {
  id: string
  name: string
  eventTypes: EventType[]
  createdAt: number
  updatedAt: number
}

const newSecret = (): string => `whsec_${randomBytes(32).toString('base64')}`

/** Where projects want to be told of their sessions and responses. */
export class Endpoints {
  readonly all: Collection<Endpoint>

  constructor(
    private readonly db: Database,
    private readonly broker: Broker,
  ) {
    this.all = new Collection(db, { table: 'webhook_endpoints', prefix: 'whe', noun: 'webhook endpoint' })
  }

  async create({ name, url, event_types: types }: EndpointRequest, caller: Tenant): Promise<Endpoint> {
    const address = await this.#checked(url, caller)
    const now = Date.now()
    const fields = { ...address, name, eventTypes: [...new Set(types)], secret: newSecret(), oldSecret: null }
    this.all.requireRoom(caller.project, MAX_ENDPOINTS)
    return this.db.durably(() => this.all.add({ ...fields, createdAt: now, updatedAt: now }))
  }

  async update(endpoint: Endpoint, change: Partial<EndpointRequest>, caller: Tenant): Promise<Endpoint> {
    const { name, url, event_types: types } = change
    return this.#change(endpoint, {
      ...(url && (await this.#checked(url, caller))),
      ...(name && { name }),
      ...(types && { eventTypes: [...new Set(types)] }),
    })
  }

  /** With `keepsOld`, events are signed with both secrets for a day. */
  rotate(endpoint: Endpoint, keepsOld: boolean): Endpoint {
    const oldSecret = keepsOld ? { secret: endpoint.secret, until: Date.now() + GRACE_MS } : null
    return this.#change(endpoint, { secret: newSecret(), oldSecret })
  }

  find(id: string, project: string): Endpoint {
    return this.all.find(id, (endpoint) => endpoint.project === project)
  }

  page(paging: Paging, project: string): Page<Endpoint> {
    return this.all.page(paging, 'project = ?', project)
  }

  #change({ id }: Endpoint, change: Partial<Endpoint>): Endpoint {
    return this.db.durably(() => this.all.update(id, { ...change, updatedAt: Date.now() }))
  }

  /** It is checked again at each delivery, since a name can come to mean another address. */
  async #checked(url: string, { project, reachesPrivateHosts = false }: Tenant) {
    const address = { url, project, reachesPrivateHosts }
    await routeTo(address, this.broker).catch((thrown) => {
      const { message, hint } = HutchError.from(thrown)
      throw refusal('url', message, hint)
    })
    return address
  }
}

export const showEndpoint = (endpoint: Endpoint): z.output<typeof endpointSchema> => ({
  ...{ id: endpoint.id, object: 'webhook_endpoint', name: endpoint.name, url: endpoint.url },
  ...{ event_types: endpoint.eventTypes, signing_secret_hint: `whsec_…${endpoint.secret.slice(-4)}` },
  ...{ created_at: secondsOf(endpoint.createdAt), updated_at: secondsOf(endpoint.updatedAt) },
})
