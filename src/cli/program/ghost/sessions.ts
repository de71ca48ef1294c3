import type { Command } from 'commander'
import { json } from '../flags.js'

const sessions = () => import('../../commands/ghost/sessions.js')

export function declareSessions(parent: Command): void {
  parent
    .command('list')
    .alias('ls')
    .description('list its sessions, newest first')
    .argument('<ghost>')
    .addOption(json())
    .action(async (name, flags) => (await sessions()).list(name, flags))
  parent
    .command('start')
    .description('begin an empty one, after it has had the chance to save what matters')
    .argument('<ghost>')
    .argument('[name]')
    .addOption(json())
    .action(async (name, title, flags) => (await sessions()).start(name, title, flags))
  parent
    .command('switch')
    .description('make another the one that messages go to')
    .argument('<ghost>')
    .argument('<ghost-session>', 'its id or name')
    .addOption(json())
    .action(async (name, id, flags) => (await sessions()).switchTo(name, id, flags))
  parent
    .command('rename')
    .description('give one a name')
    .argument('<ghost>')
    .argument('<ghost-session>', 'its id or name')
    .argument('<name>')
    .addOption(json())
    .action(async (name, id, title, flags) => (await sessions()).rename(name, id, title, flags))
  parent
    .command('rm')
    .alias('remove')
    .description('delete sessions other than the current, with their messages')
    .argument('<ghost>')
    .argument('<ghost-session...>', 'their ids or names')
    .action(async (name, ids) => (await sessions()).remove(name, ids))
}
