import type { CommandRules } from '../../protocol/turn-api.js'
import { folderRules, setFolderRule } from '../../sdk/command-rules.js'
import { printTable } from '../format.js'
import { printJson, say } from '../terminal.js'

interface Flags {
  dir?: string
  json?: boolean
}

export async function list({ dir = '.', json }: Flags): Promise<void> {
  show(await folderRules(dir), json)
}

export async function set(
  verdict: 'allow' | 'deny' | 'ask',
  prefix: string,
  { dir = '.', json }: Flags,
): Promise<void> {
  show(await setFolderRule(dir, prefix, verdict), json)
}

function show(rules: CommandRules, json: boolean | undefined): void {
  const rows = Object.entries(rules).flatMap(([verdict, prefixes]) =>
    prefixes.map((prefix) => [
      verdict,
      prefix === '*' ? `* (every command${verdict === 'allow' ? ', on vm' : ''})` : prefix,
    ]),
  )
  if (json) printJson(rules)
  else if (rows.length === 0) say('This folder has no rules of its own.')
  else printTable(rows)
}
