import { type Command, Option } from 'commander'
import { between, each, json, words } from '../flags.js'
import { declareApprovals, declareKeys } from './access.js'
import { declareMail } from './mail.js'
import { declareSchedules } from './schedules.js'
import { declareSessions } from './sessions.js'
import { withSettings } from './settings.js'
import { declareVault } from './vault.js'

const lifecycle = () => import('../../commands/ghost/lifecycle.js')
const overview = () => import('../../commands/ghost/overview.js')
const talk = () => import('../../commands/ghost/talk.js')

export function declareGhostCommands(program: Command): void {
  const ghost = program.command('ghost').description('named agents that remember, keep schedules and write mail')

  declareEveryday(ghost.commandsGroup('Every day:'))
  declareApprovals(ghost)
  declareLifecycle(ghost.commandsGroup('Lifecycle:'))
  declareVault(ghost.commandsGroup('The vault:'))
  ghost.commandsGroup('More:')
  declareSchedules(ghost.command('schedule').description('wake it by the clock'))
  declareMail(ghost)
  declareSessions(ghost.command('session').description('list, start, switch, rename and remove its conversations'))
  declareKeys(ghost.command('keys').description('manage the keys that reach one ghost and nothing else'))
  ghost
    .command('compact')
    .description('have the older part of its conversation summarised')
    .argument('<ghost>')
    .option('--json', 'print one event a line')
    .action(async (name, flags) => (await talk()).compact(name, flags))
  ghost
    .command('artifacts')
    .description('list the files that it has handed back')
    .argument('<ghost>')
    .argument('[message]', 'the id of one (default: the last 50)')
    .option('--save <folder>', 'write the latest of each there, over nothing')
    .addOption(json())
    .action(async (name, id, flags) => (await import('../../commands/ghost/artifacts.js')).artifacts(name, id, flags))
  ghost.helpCommand(true)

  declareMail(program)
}

function declareEveryday(ghost: Command): void {
  withSettings(ghost.command('spawn').description('make a ghost with a new vault, and wake it').argument('<name>'))
    .addOption(json())
    .action(async (name, flags) => (await import('../../commands/ghost/spawn.js')).spawn(name, flags))

  ghost
    .command('talk')
    .description('send it a message and show its turn, or with no message open the chat')
    .argument('[ghost]')
    .argument('[message]', '- reads it from stdin')
    .option('--attach <file>', 'give the model this file or image; may be repeated', each)
    .addOption(new Option('--steer', 'join its running turn, if it has one').conflicts('attach'))
    .option('-d, --detach', "only send it, and print the message's id")
    .option('--json', 'print one event a line')
    .action(async (name, text, flags) => (await talk()).talk(name, text, flags))

  ghost
    .command('list')
    .alias('ls')
    .description('list ghosts')
    .option('--trash', 'those that have been removed')
    .option('-q, --quiet', 'print only their names')
    .addOption(json())
    .action(async (flags) => (await overview()).list(flags))

  ghost
    .command('show')
    .description("show its state, its settings and today's spending")
    .argument('<ghost>')
    .addOption(json())
    .action(async (name, flags) => (await overview()).show(name, flags))

  ghost
    .command('logs')
    .description('show its messages, each with what happened')
    .argument('<ghost>')
    .option('-n, --last <count>', 'how many', between(0, 200), 10)
    .option('-f, --follow', 'go on with the running turn and new ones, until Ctrl-C')
    .option('--session <ghost-session>', 'only those of one session, by its id or name')
    .option('--json', 'print a line for each message, with its events')
    .action(async (name, flags) => (await import('../../commands/ghost/logs.js')).logs(name, flags))

  ghost
    .command('cancel')
    .description('end its running turn, or take back a message that waits')
    .argument('<ghost>')
    .argument('[message]', 'the id of one')
    .action(async (name, id) => (await talk()).cancel(name, id))
}

function declareLifecycle(ghost: Command): void {
  const settings = () => import('../../commands/ghost/set.js')
  withSettings(ghost.command('set').description('change its settings; lists are added to').argument('<ghost>'))
    .option('--unset <flags>', 'give these their defaults, or as in allow=HOST take one item away', words)
    .addOption(json())
    .action(async (name, flags) => (await settings()).set(name, flags))

  ghost
    .command('reload')
    .description('read its ghost.yaml again')
    .argument('<ghost>')
    .addOption(json())
    .action(async (name, flags) => (await settings()).reload(name, flags))

  for (const [verb, description] of [
    ['pause', 'free its memory until a message, a schedule or urgent mail wakes it'],
    ['kill', 'end its turn, commit its vault and stop it until "wake"'],
    ['wake', 'start it, also after a kill'],
  ] as const) {
    ghost
      .command(verb)
      .description(description)
      .argument('<ghost...>')
      .option('--json', 'print a line for each')
      .action(async (names, flags) => (await lifecycle()).change(verb, names, flags))
  }

  ghost
    .command('upgrade')
    .description('move ghosts to the current runtime and template, with their vaults and conversations')
    .argument('[ghost...]', 'default: all')
    .option('--json', 'print a line for each')
    .action(async (names, flags) => (await lifecycle()).upgrade(names, flags))

  ghost
    .command('rm')
    .description('kill ghosts, revoke their keys and move them to the trash')
    .argument('<ghost...>')
    .option('--purge', 'delete those that are in the trash, for good')
    .option('--json', 'print a line for each')
    .action(async (names, flags) => (await lifecycle()).remove(names, flags))

  ghost
    .command('restore')
    .description('bring one back from the trash')
    .argument('<removed-ghost>', 'its name, or its id in the trash')
    .option('--as <name>', 'under another name')
    .addOption(json())
    .action(async (name, flags) => (await lifecycle()).restore(name, flags))
}
