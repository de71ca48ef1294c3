// Where a guest's HTTP request is for, and how it is told no.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import { HutchError, httpStatusOf } from '../../protocol/errors.js'
import { type Destination, destinationOf, formatPattern } from '../../protocol/hosts.js'

/** Where the requests inside a tunnel go, whatever they say themselves. */
export interface Tunnel {
  destination: Destination
  isEncrypted: boolean
}

export const MALFORMED = new HutchError(
  'invalid_argument',
  'Hutch cannot tell where this request is for.',
  'Check its URL.',
)

/** The host's own errors may name its paths. */
const HOST_FAULT = new HutchError(
  'connection_refused',
  'Hutch could not carry this request.',
  'The owner can run "hutch doctor".',
)

export function parseUrl(text: string): (Tunnel & { host: string }) | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined
  const destination = url && destinationOf(url)
  return destination && { destination, isEncrypted: url.protocol === 'https:', host: url.host }
}

/** The path stays exactly as the guest wrote it, since a signature may cover it. */
export function addressOf(
  { url = '', headers }: IncomingMessage,
  tunnel: Tunnel | undefined,
): Tunnel & { host: string; path: string } {
  if (tunnel) {
    if (!url.startsWith('/') && url !== '*') throw MALFORMED
    return { ...tunnel, host: headers.host ?? formatPattern(tunnel.destination), path: url }
  }
  const [, origin = '', path = ''] = /^(https?:\/\/[^/?#\\]*)(.*)$/i.exec(url) ?? []
  const address = parseUrl(origin)
  if (!address) throw MALFORMED
  return { ...address, path: path.startsWith('/') ? path : `/${path}` }
}

/** Many clients show only the status line of a refused CONNECT, so that has the message too. */
function describe(thrown: unknown): { status: number; reason: string; body: string } {
  const isForGuest = thrown instanceof HutchError && thrown.code !== 'invalid_config'
  const { code, message, hint } = isForGuest ? thrown : HOST_FAULT
  return { status: httpStatusOf(code), reason: message.replace(/[^ -~]/g, '?'), body: `${message}\n${hint}\n` }
}

export function refuse(response: ServerResponse, thrown: unknown): void {
  if (response.headersSent) return void response.destroy()
  const { status, reason, body } = describe(thrown)
  response
    .writeHead(status, reason, {
      'Content-Type': 'text/plain; charset=utf-8',
      'Content-Length': Buffer.byteLength(body),
      Connection: 'close',
    })
    .end(body)
}

export function refuseOn(stream: Duplex, thrown: unknown): void {
  const { status, reason, body } = describe(thrown)
  const headers = `Content-Type: text/plain; charset=utf-8\r\nContent-Length: ${Buffer.byteLength(body)}\r\nConnection: close`
  stream.resume().end(`HTTP/1.1 ${status} ${reason}\r\n${headers}\r\n\r\n${body}`)
}
