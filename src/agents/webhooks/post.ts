// One signed request to a webhook's URL. It passes the same checks of its address as a guest's connection would.
import { createHmac } from 'node:crypto'
import { isIP } from 'node:net'
import type { Broker } from '../../broker/broker.js'
import { carriageOf, requestOn } from '../../broker/egress/request.js'
import { findRoute, type Route } from '../../broker/egress/route.js'
import { isLinkLocal } from '../../broker/outbound/addresses.js'
import { deadline, timeoutError, until } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { destinationOf, formatPattern } from '../../protocol/hosts.js'
import { newId } from '../../store/ids.js'
import { secondsOf } from '../shapes/fields.js'
import type { EventType } from '../shapes/webhooks.js'

const ANSWER_MS = 15_000

export interface Address {
  url: string
  project: string
  /** Whether whoever gave the URL may reach the host's own loopback and network. */
  reachesPrivateHosts: boolean
}

export interface Receiver extends Address {
  secret: string
  oldSecret: { secret: string; until: number } | null
}

export interface WebhookEvent {
  id: string
  object: 'event'
  type: EventType
  created_at: number
  data: object
}

type Means = Pick<Broker, 'config' | 'audit' | 'outbound' | 'ownPorts'>

const REASONS = {
  offline: ['connectivity is offline', 'The owner can change that with "hutch config set connectivity direct".'],
  plain: ['it is not HTTPS', 'Give an https URL.'],
  private: ['it is a loopback, private or link-local address', 'Give a public one.'],
  daemon: ["it is one of the daemon's own ports", 'Give another.'],
  fenced: ['it has been closed', 'Give another.'],
} as const

export const eventOf = (type: EventType, data: object): WebhookEvent => ({
  ...{ id: `evt_${newId()}${newId()}`, object: 'event', type },
  ...{ created_at: secondsOf(Date.now()), data },
})

/** Throws `permission_denied`, which the audit log then has, unless the URL may be reached. */
export async function routeTo({ url: text, project, reachesPrivateHosts }: Address, broker: Means): Promise<Route> {
  const url = new URL(text)
  const destination = destinationOf(url)
  if (!destination) throw new HutchError('invalid_argument', 'The URL names no host and port.', 'Check it.')
  const target = formatPattern(destination)
  const refuse = (reason: keyof typeof REASONS): never => {
    const [why, hint] = REASONS[reason]
    const entry = { kind: 'connection', target, verdict: 'denied', rule: `webhook: ${reason}` } as const
    broker.audit.record({ project, sandboxId: null }, entry)
    throw new HutchError('permission_denied', `Hutch posts nothing to ${target}: ${why}.`, hint)
  }
  if (broker.config().connectivity === 'offline') refuse('offline')
  if (url.protocol !== 'https:' && !reachesPrivateHosts) refuse('plain')
  if (isIP(destination.host) && isLinkLocal(destination.host)) refuse('private')
  const rule = { text: 'webhook', reach: reachesPrivateHosts ? 'exact' : 'unnamed' } as const
  const surroundings = { outbound: broker.outbound, isOwnPort: (port: number) => broker.ownPorts.has(port) }
  const route = await findRoute(destination, rule, carriageOf(url), surroundings)
  return typeof route === 'string' ? refuse(route) : route
}

/** Resolves with the status of the answer, of which nothing else is read. A redirect is not followed. */
export async function post(
  receiver: Receiver,
  event: WebhookEvent,
  broker: Means,
  signal: AbortSignal,
): Promise<number> {
  const { url, project, secret, oldSecret } = receiver
  using limit = deadline(
    ANSWER_MS,
    timeoutError('The webhook', ANSWER_MS, 'Have it answer first, and work then.'),
    signal,
  )
  const route = await until(routeTo(receiver, broker), limit.signal)
  const [body, timestamp] = [JSON.stringify(event), `${secondsOf(Date.now())}`]
  const secrets = oldSecret && oldSecret.until > Date.now() ? [secret, oldSecret.secret] : [secret]
  const headers = {
    'content-type': 'application/json',
    'webhook-id': event.id,
    'webhook-timestamp': timestamp,
    'webhook-signature': secrets.map((one) => signatureOf(`${event.id}.${timestamp}.${body}`, one)).join(' '),
  }
  const entry = broker.audit.record(
    { project, sandboxId: null },
    { kind: 'connection', target: formatPattern(route.destination), verdict: 'allowed', rule: 'webhook' },
  )
  try {
    const { statusCode: status = 0 } = (await requestOn(route, new URL(url), { headers, body }, limit.signal)).destroy()
    entry.complete({ event: event.id, type: event.type, status })
    return status
  } catch (error) {
    entry.complete({ event: event.id, type: event.type, error: HutchError.from(error).message })
    throw error
  }
}

/** As Standard Webhooks has it. */
function signatureOf(text: string, secret: string): string {
  const key = Buffer.from(secret.slice('whsec_'.length), 'base64')
  return `v1,${createHmac('sha256', key).update(text).digest('base64')}`
}
