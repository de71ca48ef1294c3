import type { Command } from 'commander'
import { dir, json } from './flags.js'

const conversation = () => import('../commands/conversation.js')
const approvals = () => import('../commands/approvals.js')

export function declareConversationCommands(program: Command, session: Command): void {
  program
    .command('attach')
    .description("open the harness's own screen on a session")
    .argument('<session>')
    .option('--model <provider/model>', "change the session's model")
    .action(async (id, flags) => (await import('../commands/attach.js')).attach(id, flags))

  program
    .command('harnesses')
    .description('list the agent loops, and what each can do')
    .addOption(json())
    .action(async (flags) => (await conversation()).listHarnesses(flags))

  session
    .command('send')
    .description('steer the running turn, or queue a message for the next')
    .argument('<session>')
    .argument('<message>')
    .option('--queue', 'wait for a turn of its own')
    .addOption(json())
    .action(async (id, text, flags) => (await conversation()).send(id, text, flags))

  session
    .command('queue')
    .description('list the messages that wait')
    .argument('<session>')
    .option('--remove <id>', 'take one back')
    .addOption(json())
    .action(async (id, flags) => (await conversation()).listQueue(id, flags))

  session
    .command('compact')
    .description('have the older part of the conversation summarised')
    .argument('<session>')
    .addOption(json())
    .action(async (id, flags) => (await conversation()).compact(id, flags))

  session
    .command('artifacts')
    .description('list the files that its turns have handed back')
    .argument('<session>')
    .option('--save <folder>', 'write the latest of each there, over nothing')
    .addOption(json())
    .action(async (id, flags) => (await conversation()).artifacts(id, flags))

  const rules = program
    .command('approvals')
    .description("choose which commands a folder's sessions run unasked, or never")
  rules
    .command('list', { isDefault: true })
    .description("list the folder's rules")
    .addOption(dir())
    .addOption(json())
    .action(async (flags) => (await approvals()).list(flags))

  for (const [name, verdict, description] of [
    ['allow', 'allow', 'run the commands that start with these words unasked'],
    ['deny', 'deny', 'never run them'],
    ['remove', 'ask', 'ask about them again'],
  ] as const) {
    rules
      .command(name)
      .description(description)
      .argument('<prefix>', 'such as "npm test", or "*" for every command')
      .addOption(dir())
      .addOption(json())
      .action(async (prefix, flags) => (await approvals()).set(verdict, prefix, flags))
  }
}
