#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { errnoOf, exitCodeOf } from '../protocol/errors.js'
// Each command's code is loaded when it is run, so that start-up stays quick.
import { declareBrokerCommands } from './program/broker.js'
import { declareHostCommands } from './program/host.js'
import { declareSandboxCommands } from './program/sandboxes.js'
import { declareSessionCommands } from './program/sessions.js'
import { declareTemplateCommands } from './program/templates.js'
import { reportFailure } from './terminal.js'

const program = new Command('hutch')
  .description('Runs AI agents and their code in microVMs that have no network card.')
  .version(manifest.version)
  .enablePositionalOptions()
  .exitOverride()

declareSessionCommands(program)
declareSandboxCommands(program)
declareTemplateCommands(program)
declareBrokerCommands(program)
declareHostCommands(program)

/** With no arguments, someone who has no model yet gets the tour. */
async function welcome(): Promise<void> {
  const { Host } = await import('../sdk/host.js')
  if (await new Host().hasModel()) program.outputHelp()
  else await (await import('./commands/demo.js')).demo()
}

/** A reader such as `head` has seen enough. For a turn or a command, which ends with this process, that is no success. */
function exitCodeOfClosedPipe([command, subcommand]: string[]): number {
  if (command === 'sandbox' && subcommand === 'exec') return 141
  return command === 'run' ? 1 : 0
}

process.stdout.on('error', (error) => process.exit(errnoOf(error) === 'EPIPE' ? exitCodeOfClosedPipe(program.args) : 1))

try {
  await (process.argv.length > 2 ? program.parseAsync() : welcome())
} catch (thrown) {
  if (thrown instanceof CommanderError) process.exitCode = thrown.exitCode === 0 ? 0 : exitCodeOf('invalid_argument')
  else reportFailure(thrown)
}
