// Each shell's script only passes the line to `hutch __complete`, and falls back on file names.
import type { Argument, Command, Option } from 'commander'
import { print } from '../terminal.js'

const SCRIPTS = {
  bash: `_hutch() { mapfile -t COMPREPLY < <(hutch __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null); }
complete -o default -F _hutch hutch`,
  zsh: `_hutch() {
  local -a found=(\${(f)"$(hutch __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _hutch hutch`,
  fish: `function __hutch
  set -l current (commandline -ct)
  set -l found (hutch __complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$current"; end
end
complete -c hutch -f -a '(__hutch)'`,
}

const ghosts = async () => (await import('../../sdk/ghost/ghost.js')).Ghost
const names = (all: { name: string }[]) => all.map(({ name }) => ({ id: name }))
const ghostNames = async () => names(await (await ghosts()).list())
const nameOrId = ({ id, name }: { id: string; name: string | null }) => ({ id: name?.match(/^[\w.-]+$/)?.[0] ?? id })

/** By the name of the argument that takes them. `ghost` is the one that the line has named. */
const IDS: Record<string, (ghost: string) => Promise<{ id: string }[]>> = {
  sandbox: async () => (await import('../../sdk/sandbox/sandbox.js')).Sandbox.list({ limit: 1000 }),
  session: async () => (await import('../../sdk/session.js')).Session.list(),
  key: async () => new (await import('../../sdk/host.js')).Host().listKeys(),
  ghost: ghostNames,
  'source-ghost': ghostNames,
  'target-ghost': ghostNames,
  recipients: ghostNames,
  'removed-ghost': async () => names(await (await ghosts()).trash()),
  'ghost-session': async (ghost) => (await (await (await ghosts()).get(ghost)).sessions.list()).map(nameOrId),
  schedule: async (ghost) => (await (await (await ghosts()).get(ghost)).schedules.list()).map(nameOrId),
  approval: async () => (await import('../../sdk/ghost/pending.js')).pendingApprovals(),
}

export function printScript(shell: keyof typeof SCRIPTS): void {
  print(SCRIPTS[shell])
}

/** Prints what the last of `words` could become. */
export async function complete(program: Command, words: string[]): Promise<void> {
  const typed = words.at(-1) ?? ''
  for (const word of await candidates(program, words.slice(0, -1), typed)) if (word.startsWith(typed)) print(word)
}

async function candidates(program: Command, before: string[], typed: string): Promise<string[]> {
  let command = program
  let wantsValue: Option | undefined
  const given: string[] = []
  for (const word of before) {
    const child = command.commands.find((one) => [one.name(), ...one.aliases()].includes(word))
    if (word === '--') return []
    if (wantsValue) wantsValue = undefined
    else if (word.startsWith('-'))
      wantsValue = command.options.find(({ short, long, required }) => required && [short, long].includes(word))
    else if (child) command = child
    else given.push(word)
  }
  if (wantsValue) return valuesOf(wantsValue, /<([\w-]+)>/.exec(wantsValue.flags)?.[1], given)
  const help = command.createHelp()
  if (typed.startsWith('-')) return help.visibleOptions(command).flatMap(({ long }) => long ?? [])
  if (command.commands.length > 0) return help.visibleCommands(command).map((child) => child.name())
  const last = command.registeredArguments.at(-1)
  const argument = command.registeredArguments[given.length] ?? (last?.variadic ? last : undefined)
  return argument ? valuesOf(argument, argument.name(), given) : []
}

async function valuesOf({ argChoices }: Option | Argument, name = '', [ghost = '']: string[]): Promise<string[]> {
  return argChoices ?? (await IDS[name]?.(ghost))?.map(({ id }) => id) ?? []
}
