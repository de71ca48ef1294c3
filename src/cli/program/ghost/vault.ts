import { type Command, Option } from 'commander'
import { between, json } from '../flags.js'

const vault = () => import('../../commands/ghost/vault.js')

const path = (): Option => new Option('--path <path>', 'only this file or folder')

export function declareVault(ghost: Command): void {
  ghost
    .command('save')
    .description('commit its vault, and push that if it has a remote')
    .argument('<ghost>')
    .addOption(json())
    .action(async (name, flags) => (await vault()).save(name, flags))
  ghost
    .command('history')
    .description('list the commits of its vault, newest first')
    .argument('<ghost>')
    .addOption(path())
    .option('-n, --last <count>', 'how many (default: 20)', between(1, 200))
    .addOption(json())
    .action(async (name, flags) => (await vault()).history(name, flags))
  ghost
    .command('diff')
    .description('print what a commit changed')
    .argument('<ghost>')
    .argument('[commit]', 'default: the newest')
    .option('--since <commit>', 'all that changed after this one')
    .addOption(path())
    .addOption(json())
    .action(async (name, commit, flags) => (await vault()).diff(name, commit, flags))
  ghost
    .command('revert')
    .description('undo a commit with a new one')
    .argument('<ghost>')
    .argument('<commit>')
    .addOption(json())
    .action(async (name, commit, flags) => (await vault()).revert(name, commit, flags))
  ghost
    .command('search')
    .description('search its vault and its past conversations, best first')
    .argument('<ghost>')
    .argument('<words...>')
    .option('-n, --limit <count>', 'how many hits', between(1, 50))
    .addOption(json())
    .action(async (name, words, flags) => (await vault()).search(name, words, flags))
  ghost
    .command('merge')
    .description("join a ghost's vault to another's, with its history; the source is unchanged")
    .argument('<source-ghost>')
    .argument('<target-ghost>')
    .addOption(json())
    .action(async (source, target, flags) => (await vault()).merge(source, target, flags))
}
