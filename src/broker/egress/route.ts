// From an allowed destination to a connection. The addresses that are checked here are the ones that are dialled.
import type { Socket } from 'node:net'
import { deadline } from '../../protocol/deadline.js'
import { abortError, HutchError } from '../../protocol/errors.js'
import { type Destination, formatPattern } from '../../protocol/hosts.js'
import { isPublic, isThisMachine, ownAddresses } from '../outbound/addresses.js'
import { reasonOf } from '../outbound/causes.js'
import type { Outbound } from '../outbound/outbound.js'
import type { Rule } from './policy.js'

const CONNECT_MS = 30_000

/** What a connection carries: plain HTTP requests, or anything else. */
export type Carriage = 'http' | 'bytes'

export interface Route {
  destination: Destination
  /** None, if only a proxy has resolved the name. */
  addresses: string[]
  /** The host's proxy, for a plain HTTP request that must be addressed to it. */
  forwardProxy: URL | undefined
  /** With `tls`, the broker itself speaks that. */
  open(signal: AbortSignal, options?: { tls: boolean }): Promise<Socket>
}

/** Why an allowed name may not be reached after all. */
export type Obstacle = 'daemon' | 'private' | 'fenced'

export interface Surroundings {
  outbound: Pick<Outbound, 'resolve' | 'proxyFor' | 'dial' | 'dialProxy' | 'tunnel' | 'secure'>
  isOwnPort(port: number): boolean
}

export async function findRoute(
  destination: Destination,
  { reach, closure = false }: Rule,
  carriage: Carriage,
  { outbound, isOwnPort }: Surroundings,
): Promise<Route | Obstacle> {
  if (closure === true) return 'fenced'
  const { host, port } = destination
  const proxy = outbound.proxyFor(destination, carriage === 'http' ? 'http' : 'https')
  // A proxy's own rules are about names, and it may be the only one that can resolve them. It is given a name only
  // if the owner chose that name, since the guest could choose one that the proxy resolves to anything.
  const byName = proxy !== undefined && reach !== 'unnamed' && !closure
  const needsAddresses = !byName || reach !== 'exact' || isOwnPort(port)
  const unresolved = (error: unknown): Promise<string[]> | string[] =>
    byName ? [] : Promise.reject(failure(destination, error))
  const resolved = needsAddresses ? await outbound.resolve(host).catch(unresolved) : []

  const own = ownAddresses()
  const leadsToDaemon = (): boolean => isOwnPort(port) && resolved.some((address) => isThisMachine(address, own))
  if (leadsToDaemon()) return 'daemon'
  if (reach !== 'exact' && !resolved.every((address) => isPublic(address, own))) return 'private'

  if (closure && resolved.some(closure)) return 'fenced'

  const forwardProxy = carriage === 'http' && byName ? proxy : undefined
  const connect = (signal: AbortSignal): Promise<Socket> => {
    if (forwardProxy) return outbound.dialProxy(forwardProxy, signal)
    if (proxy) return outbound.tunnel(proxy, byName ? destination : { host: resolved[0] ?? '', port }, signal)
    return outbound.dial(resolved, port, signal)
  }
  return {
    destination,
    addresses: resolved,
    forwardProxy,
    async open(signal, options) {
      using limit = deadline(CONNECT_MS, new HutchError('timeout', 'no answer', ''), signal)
      try {
        // A route is used again for further requests, by when the port may have become the daemon's.
        if (leadsToDaemon()) throw new HutchError('permission_denied', "it is the daemon's own port", '')
        const socket = await connect(limit.signal)
        return options?.tls ? await outbound.secure(socket, host, limit.signal) : socket
      } catch (error) {
        throw failure(destination, limit.signal.aborted ? abortError(limit.signal) : error)
      }
    },
  }
}

export const failure = (destination: Destination, cause: unknown): HutchError =>
  new HutchError(
    'connection_refused',
    `Hutch could not reach ${formatPattern(destination)}: ${reasonOf(cause)}.`,
    'It is allowed. Check that the host itself can reach it.',
  )
