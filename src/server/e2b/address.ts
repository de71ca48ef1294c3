// Which port of which sandbox a request is for.
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http'
import type { Core } from '../core.js'

/** Those of processes and files, and of the code interpreter. */
const ENVD_PORTS = [49_983, 49_999]

export interface Address {
  id: string
  port: number
  isEnvd: boolean
}

export const addressOf = ({ headers }: IncomingMessage, core: Core): Address | undefined =>
  addressAt(headers, domainOf(core))

/** By a host such as `3000-ID.DOMAIN`, or else by two headers. */
export function addressAt(headers: IncomingHttpHeaders, domain: string | undefined): Address | undefined {
  const [, hostPort, hostId, rest] = /^(\d{1,5})-(\w+)\.([^:]+)(?::\d+)?$/.exec(headers.host?.toLowerCase() ?? '') ?? []
  const isOurs = rest !== undefined && (rest === 'localhost' || rest === domain?.replace(/:\d+$/, ''))
  const [id, given] = isOurs ? [hostId, hostPort] : [headers['e2b-sandbox-id'], headers['e2b-sandbox-port']]
  const port = Number(given ?? ENVD_PORTS[0])
  return typeof id === 'string' ? { id, port, isEnvd: ENVD_PORTS.includes(port) } : undefined
}

/** A mistake in config.yaml is reported by whatever route needs the file. */
function domainOf({ config }: Core): string | undefined {
  try {
    return config().e2b.domain
  } catch {
    return undefined
  }
}
