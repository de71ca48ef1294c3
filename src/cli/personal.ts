import type { ModelsInfo } from '../protocol/api.js'
import { inline } from '../protocol/plain-text.js'
import { Client } from '../sdk/client.js'
import { personalPaths } from '../sdk/personal.js'
import type { OpenOptions } from '../sdk/session-options.js'
import { HostSettings, setting } from '../sdk/settings.js'
import { ask, canAsk, say } from './terminal.js'

/** Asks someone who has instructions or skills of their own, and has never said what is to become of them. */
export async function askPersonal({ harness: wanted, signal }: OpenOptions): Promise<boolean | undefined> {
  if (!canAsk()) return undefined
  const client = Client.for({})
  const { harness = 'builtin', personal } = await client.json<ModelsInfo>('GET', '/models')
  const paths = personalPaths(wanted ?? harness, client.env)
  if (personal !== undefined || client.remote || paths.length === 0) return undefined
  say('You have instructions or skills of your own. The model, and so its provider, can read what is copied in:')
  for (const { from } of paths) say(`  ${inline(from)}`)
  const typed = (await ask('Copy them into the sandbox?', '[o]nce, [a]lways, [N]o, ne[v]er', signal)).toLowerCase()
  const lasting = /^a(lways)?$/.test(typed) || (/^(v|never)$/.test(typed) ? false : undefined)
  if (lasting !== undefined) await new HostSettings().change([setting(['session', 'personal'], lasting)])
  return lasting ?? /^(o|once|y|yes)$/.test(typed)
}
