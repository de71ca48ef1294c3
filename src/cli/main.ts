#!/usr/bin/env node
// Each command's code is loaded when it is run, so that start-up stays quick.
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { errnoOf, exitCodeOf, HutchError } from '../protocol/errors.js'
import { visible } from '../protocol/plain-text.js'
import { asTyped, paint, say } from './terminal.js'

const json = (): Option => new Option('--json', 'print JSON')
const dir = (): Option => new Option('--dir <folder>', 'the project (default: this folder)')
const backend = (): Option => new Option('--backend <name>', 'what isolates the sandbox').choices(['vm'])
const include = (): Option =>
  new Option('--include <pattern>', 'also copy these ignored or secret-looking files; may be repeated').argParser(
    (pattern, earlier: string[] = []) => [...earlier, pattern],
  )

const upTo =
  (most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= most) return Number(text)
    throw new InvalidArgumentError(`It must be a whole number from 1 to ${most}.`)
  }

const program = new Command('hutch')
  .description('Runs AI agents in microVMs that have no network. Work comes back as a diff.')
  .version(manifest.version)
  .exitOverride()

program
  .command('run')
  .description('give an agent one task on a copy of a folder')
  .argument('<prompt>')
  .addOption(dir())
  .option('--model <provider/model>', 'such as anthropic/claude-sonnet-4-6')
  .addOption(new Option('--harness <name>', 'the agent loop').choices(['builtin']))
  .addOption(backend())
  .addOption(new Option('--resume <id>', 'go on with a session').conflicts(['dir', 'include', 'sudo']))
  .addOption(
    new Option('--approve <mode>', 'which shell commands may run').choices(['ask', 'all', 'none']).default('ask'),
  )
  .addOption(include())
  .option('--sudo', 'let commands use sudo in the sandbox')
  .option('--max-steps <count>', 'how many times the model may be asked (default: 100)', upTo(10_000))
  .option('--timeout <seconds>', 'how long the turn may take (default: 3600)', upTo(86_400))
  .option('--json', 'print one event a line')
  .action(async (prompt, flags) => (await import('./commands/run.js')).run(prompt, flags))

program
  .command('diff')
  .description("show a session's changes as a patch")
  .argument('<id>')
  .option('--stat', 'show a line for each file')
  .addOption(json())
  .action(async (id, flags) => (await import('./commands/diff.js')).diff(id, flags))

program
  .command('apply')
  .description("bring a session's changes into its folder")
  .argument('<id>')
  .option('-y, --yes', 'do not ask')
  .option('--diff <id>', 'refuse unless the changes are exactly those that "diff --json" gave this id')
  .addOption(json())
  .action(async (id, flags) => (await import('./commands/apply.js')).apply(id, flags))

const session = program.command('session').description('list and remove sessions')

session
  .command('list')
  .description('list sessions, newest first')
  .addOption(json())
  .action(async (flags) => (await import('./commands/sessions.js')).listSessions(flags))

session
  .command('rm')
  .description('delete sessions, with any changes that were not applied')
  .argument('<id...>')
  .action(async (ids) => (await import('./commands/sessions.js')).removeSessions(ids))

program
  .command('demo')
  .description('take a tour with a scripted model; needs no key')
  .action(async () => (await import('./commands/demo.js')).demo())

program
  .command('probe')
  .description('boot a sandbox on a folder and list its files, with no model')
  .addOption(dir())
  .addOption(backend())
  .addOption(include())
  .addOption(json())
  .action(async (flags) => (await import('./commands/probe.js')).probe(flags))

program
  .command('doctor')
  .description('check the set-up, and say how the VM is accelerated and why')
  .option('--fix', 'install and build what is missing')
  .option('--probe', 'as --fix, and try hardware virtualisation again')
  .addOption(json())
  .action(async (flags) => (await import('./commands/doctor.js')).doctor(flags))

program
  .command('stop')
  .description('stop the daemon and its sandboxes; sessions are kept')
  .addOption(json())
  .action(async (flags) => (await import('./commands/stop.js')).stop(flags))

/** With no arguments, someone who has no model yet gets the tour. */
async function welcome(): Promise<void> {
  const { Host } = await import('../sdk/host.js')
  if (await new Host().hasModel()) program.outputHelp()
  else await (await import('./commands/demo.js')).demo()
}

// A reader such as `head` has seen enough. For a turn, which ends with this process, that is no success.
process.stdout.on('error', (error) => process.exit(errnoOf(error) === 'EPIPE' && program.args[0] !== 'run' ? 0 : 1))

try {
  await (process.argv.length > 2 ? program.parseAsync() : welcome())
} catch (thrown) {
  if (thrown instanceof CommanderError) process.exitCode = thrown.exitCode === 0 ? 0 : exitCodeOf('invalid_argument')
  else {
    const { code, message, hint } = HutchError.from(thrown)
    if (code === 'cancelled') say(paint('yellow', message))
    else say(`${paint('red', 'Error:')} ${visible(message)}\n${paint('dim', asTyped(visible(hint)))}`)
    process.exitCode = exitCodeOf(code)
  }
}
