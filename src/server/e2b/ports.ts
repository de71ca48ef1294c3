// The way to a port that `getHost` names. Each has a host name, and so an origin, of its own.
import { once } from 'node:events'
import type { Duplex } from 'node:stream'
import { connect } from 'node:tls'
import { HutchError } from '../../protocol/errors.js'
import { portSchema } from '../../protocol/schemas.js'
import { dial } from '../../sandboxes/dial.js'
import { requireOffer } from '../../sandboxes/offers.js'
import type { Connection } from '../access.js'
import { type Door, validated } from '../http.js'
import type { Entrance } from '../ports/proxy.js'
import type { Adapter } from './adapter.js'
import type { Address } from './address.js'
import { enter } from './envd/visit.js'
import { envdStatusOf, textOf } from './failures.js'

export function entranceTo(adapter: Adapter, { id, port }: Address, door: Door, connection: Connection): Entrance {
  return {
    refusal: (error) => ({ status: envdStatusOf(error), text: `${textOf(error)}\n` }),
    admit({ url = '/', headers: given }) {
      // The guest never sees a token.
      const { 'e2b-traffic-access-token': token, 'e2b-sandbox-id': _, 'e2b-sandbox-port': __, ...headers } = given
      const { sandbox, keyId } = adapter.passes.forPort(id, token)
      const caller = adapter.access.admit(keyId, door, connection)
      requireOffer(sandbox.record, ['ports'], 'a URL')
      const { maskRequestHost: mask, httpsPorts } = adapter.notes.of(sandbox).network ?? {}
      const masked = mask && { host: mask.replace(/\$\{PORT\}/g, `${port}`), 'x-forwarded-host': headers.host }
      return {
        url,
        headers: { ...headers, ...masked },
        async dial(signal) {
          const socket = await dial(await enter(adapter, sandbox, caller), validated(portSchema, port), signal)
          return httpsPorts?.includes(port) ? secured(socket, signal) : socket
        },
      }
    },
  }
}

/** The connection never leaves this machine, so there is nobody for a certificate to rule out. */
async function secured(socket: Duplex, signal: AbortSignal): Promise<Duplex> {
  const secure = connect({ socket, rejectUnauthorized: false })
  await once(secure, 'secureConnect', { signal }).catch(() => {
    socket.destroy()
    throw new HutchError('connection_refused', 'The port does not speak TLS.', 'Take it out of httpsPorts.')
  })
  return secure
}
