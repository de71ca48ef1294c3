import type { Command } from 'commander'
import { json } from './flags.js'

export function declareChangeCommands(program: Command): void {
  program
    .command('diff')
    .description("show a session's changes as a patch")
    .argument('<session>')
    .option('--stat', 'show a line for each file')
    .addOption(json())
    .action(async (id, flags) => (await import('../commands/diff.js')).diff(id, flags))

  program
    .command('apply')
    .description("bring a session's changes into its folder")
    .argument('<session>')
    .option('-y, --yes', 'do not ask')
    .option('--branch <name>', "make a new branch with the agent's commits, and leave the folder's files alone")
    .option('--diff <id>', 'refuse unless the changes are exactly those that "diff --json" gave this id')
    .addOption(json())
    .action(async (id, flags) => (await import('../commands/apply.js')).apply(id, flags))

  program
    .command('sync')
    .description("merge what has changed in a session's folder into the session")
    .argument('<session>')
    .addOption(json())
    .action(async (id, flags) => (await import('../commands/sync.js')).sync(id, flags))
}
