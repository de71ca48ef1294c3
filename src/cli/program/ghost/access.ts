import type { Command } from 'commander'
import { expires, json, readOnly } from '../flags.js'

const approvals = () => import('../../commands/ghost/approvals.js')
const keys = () => import('../../commands/ghost/keys.js')

export function declareApprovals(ghost: Command): void {
  ghost
    .command('approvals')
    .description('list what ghosts are waiting to be allowed')
    .addOption(json())
    .action(async (flags) => (await approvals()).list(flags))
  ghost
    .command('approve')
    .description('allow one of those')
    .argument('<approval>')
    .option('--session', 'keep a host allowed for as long as the session lasts')
    .action(async (id, flags) => (await approvals()).answer(id, true, flags))
  ghost
    .command('deny')
    .description('refuse it')
    .argument('<approval>')
    .action(async (id) => (await approvals()).answer(id, false, {}))
}

export function declareKeys(parent: Command): void {
  parent
    .command('create')
    .description('make a key, and print it for the only time')
    .argument('<ghost>')
    .option('--name <text>', 'a label')
    .addOption(readOnly())
    .addOption(expires())
    .addOption(json())
    .action(async (name, flags) => (await keys()).create(name, flags))
  parent
    .command('list', { isDefault: true })
    .alias('ls')
    .description('list its keys')
    .argument('<ghost>')
    .addOption(json())
    .action(async (name, flags) => (await keys()).list(name, flags))
  parent
    .command('revoke')
    .description('end a key, and all that it has open')
    .argument('<ghost>')
    .argument('<key>', 'its id')
    .action(async (name, id) => (await keys()).revoke(name, id))
}
