import { install } from '../../mcp/install/install.js'
import type { TargetName } from '../../mcp/install/target-names.js'
import { inline } from '../../protocol/plain-text.js'
import { checkTerms, type TermFlags, wordsOf } from '../mcp-terms.js'
import { print, printJson, say } from '../terminal.js'

interface InstallFlags extends TermFlags {
  target: TargetName
  name: string
  file?: string
  dryRun?: boolean
  json?: boolean
}

export async function installInto({ target, name, file, dryRun = false, json, ...terms }: InstallFlags): Promise<void> {
  checkTerms(terms)
  const secrets = Object.keys(terms.secret ?? {})
  const installed = install({ target, name, file, dryRun, flags: wordsOf(terms), secrets, env: process.env })
  if (json) return printJson(installed)
  const { client, change, entry } = installed
  const path = inline(installed.file)
  if (dryRun) {
    print(entry.trimEnd())
    return say(change === 'none' ? `${path} has that already.` : `That would be merged into ${path}.`)
  }
  print(path)
  if (change === 'none') return say(`${client} has the server "${name}" already.`)
  say(`The server "${name}" is ${change}. ${client} has its tools from its next start.`)
  if (terms.secret) say('A client may not pass your variables on. "hutch creds set NAME" stores a secret instead.')
}
