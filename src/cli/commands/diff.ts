import { printPatch, sayLeftOut, summarise } from '../diff-view.js'
import { resumeSession } from '../open.js'
import { print, printJson, say } from '../terminal.js'

export async function diff(id: string, { json, stat }: { json?: boolean; stat?: boolean }): Promise<void> {
  await using session = await resumeSession(id)
  const changes = await session.diff()
  if (json) return printJson(changes)
  if (stat) print(summarise(changes))
  else if (changes.files.length === 0) say(summarise(changes))
  else printPatch(changes.patch)
  sayLeftOut(changes)
}
