import { HutchError } from '../../protocol/errors.js'
import { Host } from '../../sdk/host.js'
import { asTyped, print, say, showProgress } from '../terminal.js'

interface ServeFlags {
  port: number | false
  host: string
  tlsCert?: string
  tlsKey?: string
  urlPorts?: [number, number]
  allowWeakIsolation?: boolean
  allowClientUrls?: boolean
  allowPrivateHosts?: boolean
}

export async function serve({ tlsCert: cert, tlsKey: key, port, ...flags }: ServeFlags): Promise<void> {
  if (!cert !== !key) throw new HutchError('invalid_argument', '--tls-cert and --tls-key go together.', 'Give both.')
  if (port === false && (cert || flags.urlPorts || flags.host !== '127.0.0.1'))
    throw new HutchError('invalid_argument', '--host, --tls-cert and --url-ports are for a port.', 'Drop --no-port.')
  if (port === false) say('Starting the daemon, for the clients on this machine only.')
  await new Host().serve({
    allowWeakIsolation: false,
    allowClientUrls: false,
    ...flags,
    port: port === false ? undefined : port,
    tls: cert && key ? { cert, key } : undefined,
    onProgress: showProgress,
    onListening(url) {
      print(url)
      say(asTyped('Clients set HUTCH_URL to that, and HUTCH_API_KEY to a key from "hutch keys create".'))
    },
  })
  process.exit()
}
