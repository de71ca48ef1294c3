import { HutchError } from '../../protocol/errors.js'
import { Host } from '../../sdk/host.js'
import { asTyped, print, say, showProgress } from '../terminal.js'

interface ServeFlags {
  port: number
  host: string
  tlsCert?: string
  tlsKey?: string
  urlPorts?: [number, number]
  allowWeakIsolation?: boolean
  allowClientUrls?: boolean
  allowPrivateHosts?: boolean
}

export async function serve({ tlsCert: cert, tlsKey: key, ...flags }: ServeFlags): Promise<void> {
  if (!cert !== !key) throw new HutchError('invalid_argument', '--tls-cert and --tls-key go together.', 'Give both.')
  await new Host().serve({
    allowWeakIsolation: false,
    allowClientUrls: false,
    ...flags,
    tls: cert && key ? { cert, key } : undefined,
    onProgress: showProgress,
    onListening(url) {
      print(url)
      say(asTyped('Clients set HUTCH_URL to that, and HUTCH_API_KEY to a key from "hutch keys create".'))
    },
  })
  process.exit()
}
