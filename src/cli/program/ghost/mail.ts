import type { Command } from 'commander'
import { between, json, words } from '../flags.js'

const mail = () => import('../../commands/ghost/mail.js')

const URGENT = 'steer its running turn, or wake it; other mail waits for its next turn'

export function declareMail(owner: Command): void {
  const parent = owner.command('mail').description('write to ghosts, and read what they write')
  parent
    .command('send')
    .description('send a mail, and print its id')
    .argument('<recipients>', 'names of ghosts, with commas between', (text) => words(text))
    .argument('<subject>')
    .argument('<body>', '- reads it from stdin')
    .option('--urgent', URGENT)
    .addOption(json())
    .action(async (to, subject, body, flags) => (await mail()).send({ to, subject, body }, flags))
  parent
    .command('list', { isDefault: true })
    .alias('ls')
    .description('list your mail, newest first')
    .option('--unread', 'only what is unread')
    .option('--sent', 'what was sent')
    .option('--of <ghost>', "a ghost's mail")
    .option('-n, --last <count>', 'how many (default: 50)', between(1, 500))
    .addOption(json())
    .action(async (flags) => (await mail()).list(flags))
  parent
    .command('read')
    .description('show the thread that a mail is in, and mark it as read')
    .argument('<mail>')
    .option('--keep-unread', 'mark nothing')
    .addOption(json())
    .action(async (id, flags) => (await mail()).read(id, flags))
  parent
    .command('reply')
    .description('answer the others in a mail')
    .argument('<mail>')
    .argument('<body>', '- reads it from stdin')
    .option('--urgent', URGENT)
    .addOption(json())
    .action(async (replyTo, body, flags) => (await mail()).send({ replyTo, body }, flags))
}
