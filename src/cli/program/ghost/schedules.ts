import type { Command } from 'commander'
import { between, duration, json } from '../flags.js'

const schedules = () => import('../../commands/ghost/schedules.js')

export function declareSchedules(parent: Command): void {
  parent
    .command('add')
    .description('add a schedule, and show its next runs')
    .argument('<ghost>')
    .argument('[prompt]', 'what it is told, or - for stdin; a heartbeat needs none')
    .option('--cron <fields>', 'five of them, such as "0 9 * * 1-5"')
    .option('--every <time>', 'such as 30m, 6h or 7d', duration)
    .option('--at <time>', 'once, such as "2027-01-31 09:00"')
    .option('--in <time>', 'once, such as 20m', duration)
    .option('--heartbeat <time>', 'as --every, but silent when it has nothing to say', duration)
    .option('--time-zone <zone>', "of --cron and --at (default: the ghost's)")
    .option('--name <text>', 'to call it by')
    .addOption(json())
    .action(async (name, prompt, flags) => (await schedules()).add(name, prompt, flags))
  parent
    .command('list')
    .alias('ls')
    .description('list its schedules, with their next runs')
    .argument('<ghost>')
    .addOption(json())
    .action(async (name, flags) => (await schedules()).list(name, flags))
  parent
    .command('run')
    .description('run one now, and show its turn')
    .argument('<ghost>')
    .argument('<schedule>', 'its id or name')
    .option('--json', 'print one event a line')
    .action(async (name, id, flags) => (await schedules()).run(name, id, flags))
  parent
    .command('runs')
    .description('show how past runs went, newest first')
    .argument('<ghost>')
    .argument('[schedule]', 'its id or name (default: all)')
    .option('-n, --last <count>', 'how many (default: 20)', between(1, 200))
    .addOption(json())
    .action(async (name, id, flags) => (await schedules()).runs(name, id, flags))
  parent
    .command('remove')
    .alias('rm')
    .description('delete schedules')
    .argument('<ghost>')
    .argument('<schedule...>', 'their ids or names')
    .action(async (name, ids) => (await schedules()).remove(name, ids))
}
