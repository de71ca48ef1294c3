import { mkdirSync } from 'node:fs'
import { inline } from '../../../protocol/plain-text.js'
import { printTable, sizeOf } from '../../format.js'
import { saveNew } from '../../save.js'
import { print, printJson, say } from '../../terminal.js'
import { connect, type Flags } from './connect.js'

export async function artifacts(name: string, id: string | undefined, flags: Flags & { save?: string }): Promise<void> {
  const { messages } = await connect(name)
  const chosen = id === undefined ? (await messages.list()).filter(({ steered }) => !steered) : [await messages.get(id)]
  const all = chosen.flatMap((message) => message.artifacts.map((file) => ({ ...file, messageId: message.id })))
  if (all.length === 0 && !flags.json) return say('It has handed back no file.')
  if (flags.save !== undefined) {
    mkdirSync(flags.save, { recursive: true })
    const saved = []
    for (const file of new Map(all.map((file) => [file.name, file])).values()) {
      const path = saveNew(flags.save, file.name, await messages.readArtifact(file.messageId, file.artifactId))
      saved.push({ ...file, path })
      if (!flags.json) print(inline(path))
    }
    if (flags.json) printJson(saved)
  } else if (flags.json) printJson(all)
  else printTable([['MESSAGE', 'SIZE', 'NAME'], ...all.map((file) => [file.messageId, sizeOf(file.size), file.name])])
}
