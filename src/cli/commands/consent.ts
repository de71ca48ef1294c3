import { realpathSync } from 'node:fs'
import { HutchError } from '../../protocol/errors.js'
import { homeFolder } from '../../protocol/home.js'
import { Consent, itemsOf } from '../../sdk/repository/consent.js'
import { Repository } from '../../sdk/repository/repository.js'
import { sayRequest } from '../consent.js'
import { canAsk, confirm, printJson, say } from '../terminal.js'

export async function consent(
  folder: string,
  { yes, revoke, json }: { yes?: boolean; revoke?: boolean; json?: boolean },
): Promise<void> {
  const [dir, home] = [realpathSync(folder), homeFolder(process.env)]
  const record = new Consent(home, dir)
  if (revoke) {
    const revoked = record.revoke()
    return json
      ? printJson({ dir, revoked })
      : say(revoked ? 'New sessions go without. Those that exist keep what they have.' : 'It had no consent.')
  }
  const request = (await Repository.at(dir, home))?.request ?? { dir, hosts: [], secrets: {} }
  if (itemsOf(request).length === 0)
    return json ? printJson({ ...request, given: true }) : say('This folder asks for no hosts and no secrets.')
  sayRequest(request)
  if (!record.covers(request) && (yes || (await confirm('Allow this for all of its sessions?')))) record.give(request)
  const given = record.covers(request)
  if (json) return printJson({ ...request, given })
  if (given) return say('It has your consent. It is asked for again if the repository asks for more.')
  throw new HutchError(
    'permission_denied',
    'It has no consent.',
    canAsk() ? 'Its sessions go without.' : 'With no terminal to ask on, add --yes.',
  )
}
