import { readdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { resolve } from 'node:path'

export interface Suggestion {
  /** Where in the text the part that it replaces begins. That part ends at the cursor. */
  from: number
  text: string
  label: string
  detail?: string
  /** Whether Enter takes it and sends the line, as Tab only takes it. */
  runs?: boolean
}

export interface Completable {
  name: string
  usage?: string
  summary: string
  /** What its argument could become. */
  complete?(typed: string): string[]
}

/** A path as a shell would take it, and as terminals write a file that is dropped on them. */
export function hostPath(typed: string): string {
  const bare = /^(['"])(.*)\1$/.exec(typed)?.[2] ?? typed.replace(/\\(.)/g, '$1')
  return resolve(bare.replace(/^~(?=\/|$)/, homedir()))
}

export function pathsFrom(typed: string, root = '.'): string[] {
  const folder = typed.slice(0, typed.lastIndexOf('/') + 1)
  const start = typed.slice(folder.length)
  try {
    return readdirSync(resolve(root, folder.replace(/^~(?=\/)/, homedir())), { withFileTypes: true })
      .filter(({ name }) => name.startsWith(start) && (start || !name.startsWith('.')))
      .map((entry) => `${folder}${entry.name}${entry.isDirectory() ? '/' : ''}`)
      .sort()
  } catch {
    return []
  }
}

/** For the text before the cursor: a command, its argument, or after `@` a path in the project. */
export function suggest(before: string, commands: Completable[], dir: string | undefined): Suggestion[] {
  const [, name, argument] = /^\/([a-z]*)(?: +(.*))?$/.exec(before) ?? []
  if (name !== undefined && argument === undefined) {
    return commands
      .filter((command) => command.name.startsWith(name))
      .map(({ name, usage = '', summary }) => ({
        ...{ from: 0, text: `/${name} `, runs: true },
        ...{ label: `/${name} ${usage}`, detail: summary },
      }))
  }
  const offer = (typed: string, texts: string[]): Suggestion[] =>
    texts.filter((text) => text !== typed).map((text) => ({ from: before.length - typed.length, text, label: text }))
  if (argument) return offer(argument, commands.find((command) => command.name === name)?.complete?.(argument) ?? [])
  const mention = /(?:^|\s)@(\S*)$/.exec(before.slice(-1000))?.[1]
  return mention === undefined || dir === undefined ? [] : offer(mention, pathsFrom(mention, dir))
}
