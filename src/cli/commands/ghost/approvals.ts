import { answerApproval, pendingApprovals } from '../../../sdk/ghost/pending.js'
import { spanOf } from '../../format.js'
import { PROGRAM, print, printJson, say } from '../../terminal.js'
import { commandBlock } from '../../turn-view.js'
import type { Flags } from './connect.js'

const SUBJECTS = {
  command: { wish: 'run a command', mark: '$' },
  tool: { wish: 'call a tool', mark: '●' },
  host: { wish: 'connect', mark: '→' },
}

export async function list({ json }: Flags): Promise<void> {
  const pending = await pendingApprovals()
  if (json) return printJson(pending)
  if (pending.length === 0) return say('No ghost is waiting for an approval.')
  // No table, since what is to be judged must be shown whole.
  for (const { id, ghost, subject, command, expiresAt } of pending) {
    const { wish, mark } = SUBJECTS[subject]
    print(`${id}  ${ghost} wants to ${wish}. It is denied in ${spanOf((Date.parse(expiresAt) - Date.now()) / 1000)}.`)
    print(`${commandBlock(command, mark, process.stdout)}\n`)
  }
  say(`Answer  ${PROGRAM} ghost approve|deny ID`)
  if (pending.some(({ subject }) => subject === 'host')) say('"approve --session" keeps a host allowed.')
}

export async function answer(id: string, approved: boolean, { session }: { session?: boolean }): Promise<void> {
  await answerApproval(id, { approved, scope: session ? 'session' : 'once' })
  say(approved ? 'Approved.' : 'Denied.')
}
