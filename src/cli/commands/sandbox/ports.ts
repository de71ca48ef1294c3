import { setTimeout as sleep } from 'node:timers/promises'
import { HutchError } from '../../../protocol/errors.js'
import { inline } from '../../../protocol/plain-text.js'
import type { Forwarding } from '../../../sdk/sandbox/ports.js'
import { interruptSignal } from '../../interrupt.js'
import { paint, print, printJson, say } from '../../terminal.js'
import { connect } from './connect.js'

const CHECK_MS = 2000

export async function url(id: string, port: number, { json }: { json?: boolean }): Promise<void> {
  const url = await (await connect(id)).getUrl(port)
  if (json) printJson({ url })
  else print(url)
}

export async function forward(id: string, mappings: string[], { json }: { json?: boolean }): Promise<void> {
  const pairs = mappings.map(parseMapping)
  const sandbox = await connect(id)
  const onError = ({ message }: HutchError): void => say(paint('yellow', inline(message)))
  const interrupt = interruptSignal()
  const open: Forwarding[] = []
  try {
    for (const { localPort, port } of pairs) {
      const forwarding = await sandbox.forward(port, { localPort, onError })
      open.push(forwarding)
      if (json) printJson({ localPort: forwarding.port, port })
      else print(`127.0.0.1:${forwarding.port} -> ${sandbox.id}:${port}`)
    }
    // This throws once the sandbox has gone.
    while (await sleep(CHECK_MS, true, { signal: interrupt }).catch(() => false)) await sandbox.info()
  } finally {
    for (const forwarding of open) forwarding.close()
  }
}

function parseMapping(text: string): { localPort: number; port: number } {
  const [, local, port] = /^(?:(\d*):)?(\d+)$/.exec(text.trim()) ?? []
  if (port) return { localPort: Number(local ?? port), port: Number(port) }
  throw new HutchError('invalid_argument', `"${inline(text)}" is not a port.`, 'Write it as 8080, or as 3000:8080.')
}
