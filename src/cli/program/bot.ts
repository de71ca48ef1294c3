import type { Command } from 'commander'
import { json } from './flags.js'

const bot = () => import('../commands/bot.js')

export function declareBotCommands(program: Command): void {
  const parent = program
    .command('bot')
    .description('run the Telegram bot, through which paired users talk to ghosts')
    .option('--api-root <url>', "where the Bot API is, if not at Telegram's own address; it is kept for later runs")
    .action(async (flags) => (await bot()).run(flags))
  parent
    .command('pair')
    .description('print a one-time code, which a user sends to the bot as /start CODE')
    .addOption(json())
    .action(async (flags) => (await bot()).pair(flags))
  parent
    .command('users')
    .description('list the paired users')
    .addOption(json())
    .action(async (flags) => (await bot()).listUsers(flags))
  parent
    .command('unpair')
    .description('stop answering users, and sending to them')
    .argument('<user...>', 'an id or a username')
    .action(async (users) => (await bot()).unpairUsers(users))
  parent
    .command('status')
    .description('show whether the bot runs, is connected, or has anything left to deliver')
    .addOption(json())
    .action(async (flags) => (await bot()).showStatus(flags))
}
