import { type Command, Option } from 'commander'
import { allow, backend, json, pairs, secret } from './flags.js'

const templates = () => import('../commands/template.js')

const name = (fallback: string): Option => new Option('--name <name>', `what to call it (default: ${fallback})`)

const withBuildFlags = (command: Command): Command =>
  command
    .argument('[folder]', 'it has a Dockerfile, and may have a template.yaml', '.')
    .addOption(name("that of template.yaml, or the folder's"))
    .option('-f, --file <path>', 'a Dockerfile with another name, or in another folder')
    .option(
      '--build-arg <NAME=value>',
      'set an ARG, or with a bare NAME pass your variable on; may be repeated',
      pairs((key) => process.env[key]),
    )
    .option('--target <stage>', 'the stage to build (default: the last)')
    .option('--no-cache', 'run every step again')
    .addOption(backend())
    .addOption(allow())
    .addOption(secret())
    .addOption(json())

export function declareTemplateCommands(program: Command): void {
  const template = program.command('template').description('build what sandboxes start from, out of a Dockerfile')

  template
    .command('init')
    .description('write a Dockerfile and a template.yaml')
    .argument('[folder]', 'it is made if need be', '.')
    .addOption(
      new Option('--language <name>', 'default: that of the project in the folder').choices(['python', 'node']),
    )
    .addOption(name("the folder's"))
    .addOption(json())
    .action(async (folder, flags) => (await templates()).init(folder, flags))

  withBuildFlags(template.command('build').description('build a template, and print its name')).action(
    async (folder, flags) => (await templates()).build(folder, flags),
  )

  withBuildFlags(
    template.command('deploy').description('build a template on a remote daemon, with the key in HUTCH_API_KEY'),
  )
    .option('--url <url>', 'the daemon (default: HUTCH_URL)')
    .action(async (folder, flags) => (await templates()).deploy(folder, flags))

  template
    .command('list')
    .alias('ls')
    .description('list templates')
    .addOption(json())
    .action(async (flags) => (await templates()).list(flags))

  template
    .command('info')
    .description('describe a template, with its capabilities and named commands')
    .argument('<template>')
    .addOption(json())
    .action(async (which, flags) => (await templates()).info(which, flags))

  template
    .command('remove')
    .alias('rm')
    .description('delete templates; their sandboxes are not harmed')
    .argument('<template...>')
    .action(async (names) => (await templates()).remove(names))

  template
    .command('export')
    .description('write a template to a file, as an OCI archive')
    .argument('<template>')
    .argument('[file]', 'default: NAME.tar')
    .addOption(json())
    .action(async (which, file, flags) => (await templates()).exportTo(which, file, flags))

  template
    .command('import')
    .description('make a template of an OCI archive, or of what "docker save" wrote')
    .argument('<file>')
    .addOption(name("the one that it was exported under, or the file's"))
    .addOption(backend())
    .addOption(json())
    .action(async (file, flags) => (await templates()).importFrom(file, flags))

  program
    .command('consent')
    .description("let a repository's sessions have the hosts and secrets that its .hutch folder asks for")
    .argument('[folder]', 'the repository', '.')
    .option('-y, --yes', 'do not ask')
    .addOption(new Option('--revoke', 'take it back').conflicts('yes'))
    .addOption(json())
    .action(async (folder, flags) => (await import('../commands/consent.js')).consent(folder, flags))
}
