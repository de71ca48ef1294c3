import { inline } from '../../protocol/plain-text.js'
import { Session } from '../../sdk/session.js'
import { print, printJson, say } from '../terminal.js'

export async function listSessions({ json }: { json?: boolean }): Promise<void> {
  const sessions = await Session.list()
  if (json) return printJson(sessions)
  if (sessions.length === 0) return say('There are no sessions yet.')
  print(`${'ID'.padEnd(12)}  ${'CREATED'.padEnd(16)}  FOLDER`)
  // Sweden writes local time in ISO order.
  for (const { id, createdAt, dir } of sessions)
    print(`${id}  ${new Date(createdAt).toLocaleString('sv').slice(0, 16)}  ${inline(dir)}`)
}

export async function removeSessions(ids: string[]): Promise<void> {
  for (const id of ids) {
    await Session.remove(id)
    print(id)
  }
}
