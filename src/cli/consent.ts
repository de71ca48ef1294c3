import { inline } from '../protocol/plain-text.js'
import type { ConsentAnswer, ConsentRequest } from '../sdk/repository/consent.js'
import { ask, canAsk, say } from './terminal.js'

export function sayRequest({ dir, hosts, secrets }: ConsentRequest): void {
  say(`${inline(dir)}/.hutch asks that its sessions may:`)
  for (const rule of hosts) say(`  reach ${rule === 'public' ? 'any public host' : rule}`)
  for (const [name, bound] of Object.entries(secrets)) say(`  send your secret ${name} to ${bound.join(', ')}`)
}

export async function askConsent(request: ConsentRequest, signal?: AbortSignal): Promise<ConsentAnswer> {
  if (!canAsk()) return false
  sayRequest(request)
  const typed = await ask('Allow this?', '[o]nce, [a]lways, [N]o', signal)
  return /^a(lways)?$/i.test(typed) ? 'always' : /^(o|once|y|yes)$/i.test(typed)
}
