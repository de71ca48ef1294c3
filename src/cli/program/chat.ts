import { type Command, Option } from 'commander'
import { HutchError } from '../../protocol/errors.js'
import { HARNESS_NAMES } from '../../protocol/sandbox-names.js'
import type { ChatFlags } from '../tui/sessions/opener.js'
import { allow, backend, between, count, dir, dollars, each, secret, words } from './flags.js'

const OF_NEW_SESSIONS = ['include', 'sudo', 'template', 'consent', 'personal', 'history']

/** The flags of `hutch` itself, which starts the terminal UI. */
export function declareChat(program: Command, args: string[]): void {
  program
    .usage('[options]\n       hutch <command> [options]')
    .optionsGroup('Options of the chat:')
    .addOption(dir())
    .option('--model <provider/model>', 'such as anthropic/claude-sonnet-4-6')
    .addOption(new Option('--harness <name>', 'the agent loop').choices(HARNESS_NAMES))
    .addOption(backend())
    .addOption(new Option('--resume <session>', 'go on with a session').conflicts(['dir', ...OF_NEW_SESSIONS]))
    .addOption(
      new Option('-c, --continue', "go on with the folder's newest session").conflicts(['resume', ...OF_NEW_SESSIONS]),
    )
    .addOption(
      new Option('--approve <mode>', 'which shell commands and MCP tools may run (default: ask)').choices([
        'ask',
        'all',
        'none',
      ]),
    )
    .option('--allow-command <prefix>', 'run the commands that start with this unasked; may be repeated', each)
    .option('--deny-command <prefix>', 'never run them; may be repeated', each)
    .option('--template <name>', "the sandbox's file system (default: what .hutch says, or base)")
    .option('--consent', 'give the session the hosts and secrets that .hutch asks for')
    .option('--no-repository-config', 'leave .hutch unread')
    .option('--include <pattern>', 'also copy these ignored or secret-looking files; may be repeated', each)
    .option('--history <commits>', 'how much of the git history to copy in (default: 200)', between(0, 10_000))
    .option('--personal', 'copy in your own instructions and skills for the harness')
    .option('--no-personal', 'do not')
    .option('--sudo', 'let commands use sudo in the sandbox')
    .addOption(allow())
    .addOption(secret())
    .option('--max-cost <dollars>', 'what the session and its forks may spend', dollars)
    .option('--max-tokens <count>', 'how many tokens they may use, in and out', count)
    .option('--max-requests <count>', 'how many requests they may make to models', count)
    .option('--allow-model <provider/model>', 'the only models that they may use; * matches anything', words)
    .helpCommand(true)
    .hook('preSubcommand', (_, command) => {
      // A flag that came too early would otherwise be lost without a word.
      const early = program.options.find((option) => program.getOptionValueSource(option.attributeName()) === 'cli')
      if (early) program.error(`error: option '${early.long}' must come after '${command.name()}'`)
    })

  // With an action, commander takes a mistyped command for an argument, and suggests nothing.
  if (args[0]?.startsWith('-') ?? true) program.action((flags) => welcome(program, flags, args.length === 0))
}

async function welcome(program: Command, flags: ChatFlags, isBare: boolean): Promise<void> {
  if (isBare && !process.env.HUTCH_URL?.trim()) {
    const { Host } = await import('../../sdk/host.js')
    if (!(await new Host().hasModel())) return (await import('../commands/demo.js')).demo()
  }
  if (process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== 'dumb')
    return (await import('../tui/sessions/start.js')).startChat(flags)
  if (isBare) return program.outputHelp()
  throw new HutchError('invalid_argument', 'There is no terminal to chat on.', 'Use "hutch run PROMPT".')
}
