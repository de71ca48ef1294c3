// Opening a TCP port from the flags of a command that serves, with errors that name the flag's fault.
import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import type { AddressInfo, Server } from 'node:net'
import { createSecureContext } from 'node:tls'
import { errnoOf, HutchError } from './errors.js'
import type { Progress } from './events.js'
import { inline } from './plain-text.js'

export const UNENCRYPTED: Progress = {
  level: 'notice',
  text: 'Without --tls-cert, keys and files cross the network unencrypted.',
}

export async function addressOf(host: string): Promise<string> {
  const { address } = await lookup(host).catch(() => {
    throw new HutchError('invalid_argument', `"${inline(host)}" is not an address.`, 'Correct --host.')
  })
  return address
}

/** Returns the port, which for 0 the system chooses. */
export async function openPort(server: Server, host: string, port: number): Promise<number> {
  await once(server.listen(port, host), 'listening').catch((error) => {
    const isTaken = errnoOf(error) === 'EADDRINUSE'
    const message = `Port ${port} of ${host} ${isTaken ? 'is in use' : `cannot be opened (${errnoOf(error)})`}.`
    throw new HutchError(isTaken ? 'busy' : 'invalid_argument', message, 'Choose another.')
  })
  return (server.address() as AddressInfo).port
}

export function readTls(paths: { cert: string; key: string }): { cert: Buffer; key: Buffer } {
  const tls = { cert: readFileSync(paths.cert), key: readFileSync(paths.key) }
  try {
    createSecureContext(tls)
    return tls
  } catch (error) {
    const message = `The certificate and its key cannot be used: ${HutchError.from(error).message}`
    throw new HutchError('invalid_argument', message, 'Give two PEM files that belong together.')
  }
}
