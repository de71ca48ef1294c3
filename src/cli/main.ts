#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { errnoOf, exitCodeOf } from '../protocol/errors.js'
// Each command's code is loaded when it is run, so that start-up stays quick.
import { declareBotCommands } from './program/bot.js'
import { declareBrokerCommands } from './program/broker.js'
import { declareChat } from './program/chat.js'
import { declareGhostCommands } from './program/ghost/index.js'
import { declareHostCommands } from './program/host.js'
import { declareSandboxCommands } from './program/sandboxes.js'
import { declareSessionCommands } from './program/sessions.js'
import { declareTemplateCommands } from './program/templates.js'
import { reportFailure } from './terminal.js'

const program = new Command('hutch')
  .description(
    'Runs AI agents and their code in microVMs that have no network card.\nWith no command, it opens a chat about a copy of this folder.',
  )
  .version(manifest.version)
  .enablePositionalOptions()
  .exitOverride()

declareSessionCommands(program)
declareGhostCommands(program)
declareSandboxCommands(program)
declareTemplateCommands(program)
declareBotCommands(program)
declareBrokerCommands(program)
declareHostCommands(program)
declareChat(program, process.argv.slice(2))

/** A reader such as `head` has seen enough. For a turn or a command, which ends with this process, that is no success. */
function exitCodeOfClosedPipe([command, subcommand]: string[]): number {
  if (command === 'sandbox' && subcommand === 'exec') return 141
  return command === 'run' || (command === 'ghost' && subcommand === 'talk') ? 1 : 0
}

process.stdout.on('error', (error) => process.exit(errnoOf(error) === 'EPIPE' ? exitCodeOfClosedPipe(program.args) : 1))

try {
  await program.parseAsync()
} catch (thrown) {
  if (thrown instanceof CommanderError) process.exitCode = thrown.exitCode === 0 ? 0 : exitCodeOf('invalid_argument')
  else reportFailure(thrown)
}
