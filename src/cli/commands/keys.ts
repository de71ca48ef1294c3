import { Host } from '../../sdk/host.js'
import { localTime, printTable } from '../format.js'
import { print, printJson, say } from '../terminal.js'

export async function createKey({
  json,
  ...request
}: {
  project?: string
  name?: string
  json?: boolean
}): Promise<void> {
  const created = await new Host().createKey(request)
  if (json) return printJson(created)
  say(`Key ${created.id} of the project "${created.project}". It is not shown again.`)
  print(created.key)
}

export async function listKeys({ json }: { json?: boolean }): Promise<void> {
  const keys = await new Host().listKeys()
  if (json) return printJson(keys)
  const rows = keys.map(({ id, project, createdAt, name }) => [id, project, localTime(createdAt), name])
  printTable([['ID', 'PROJECT', 'CREATED', 'NAME'], ...rows])
}

export async function revokeKey(idOrKey: string): Promise<void> {
  print((await new Host().revokeKey(idOrKey)).id)
}
