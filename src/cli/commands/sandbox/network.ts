import { HutchError } from '../../../protocol/errors.js'
import type { NetworkInfo } from '../../../protocol/network-api.js'
import { Sandbox } from '../../../sdk/sandbox/sandbox.js'
import { Session } from '../../../sdk/session.js'
import { printTable } from '../../format.js'
import { type GrantFlags, grantOf } from '../../grant.js'
import { printJson, showProgress } from '../../terminal.js'

export async function allow(
  id: string,
  hosts: string[],
  flags: GrantFlags & { remove?: boolean; json?: boolean },
): Promise<void> {
  const rules = hosts.flatMap((text) => text.split(',')).filter(Boolean)
  const sandbox = await find(id)
  const change = { [flags.remove ? 'remove' : 'add']: rules, secrets: grantOf(flags).secrets }
  const network =
    rules.length > 0 || flags.secret ? await sandbox.updateNetwork(change) : (await sandbox.info()).network
  if (flags.json) printJson(network)
  else printTable(rowsOf(network))
}

export function rowsOf({ allow, secrets, blocked }: NetworkInfo): string[][] {
  return [
    ['Allowed', allow.join(' ') || 'nothing'],
    ...Object.entries(secrets).map(([name, hosts]) => ['Secret', `${name} to ${hosts.join(' ')}`]),
    ...(blocked.length > 0
      ? [
          [
            'Blocked lately',
            blocked
              .slice(-10)
              .map(({ host }) => host)
              .join(' '),
          ],
        ]
      : []),
  ]
}

async function find(id: string): Promise<Sandbox> {
  const options = { onProgress: showProgress }
  return Sandbox.find(id, options).catch(async (error) => {
    const sessions = HutchError.from(error).code === 'not_found' ? await Session.list() : []
    const [session, another] = sessions.filter((one) => id && one.id.startsWith(id))
    return session && !another ? Sandbox.find(session.sandboxId, options) : Promise.reject(error)
  })
}
