import { once } from 'node:events'
import { Duplex, PassThrough } from 'node:stream'
import { deferred } from '../protocol/deadline.js'
import { toPackets } from '../protocol/packets.js'
import type { Sandbox } from './sandbox.js'

/** A TCP connection to a port on the guest's loopback. */
export async function dial(sandbox: Sandbox, port: number, signal: AbortSignal): Promise<Duplex> {
  const [toGuest, fromGuest] = [new PassThrough(), new PassThrough()]
  const closed = new AbortController()
  const connection = Duplex.from({ writable: toGuest, readable: fromGuest })
    .on('error', () => {})
    .on('close', () => closed.abort())
  const opened = deferred()
  const over = AbortSignal.any([signal, closed.signal])
  sandbox
    .call(
      'ports.connect',
      { port },
      {
        signal: over,
        timeoutMs: 0,
        input: toPackets(toGuest),
        async onOutput({ head, body }) {
          if (head === 'open') opened.resolve()
          else if (head === 'end') fromGuest.end()
          else if (!fromGuest.write(body)) await once(fromGuest, 'drain', { signal: over })
        },
      },
    )
    .then(
      () => fromGuest.end(),
      (error) => {
        opened.reject(error)
        connection.destroy(error)
      },
    )
    .finally(opened.resolve)
  await opened.promise
  return connection
}
