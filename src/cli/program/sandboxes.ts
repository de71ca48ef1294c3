import { type Command, Option } from 'commander'
import { allow, backend, between, duration, env, json, pairs, port, secret, size, user, words } from './flags.js'

const lifecycle = () => import('../commands/sandbox/lifecycle.js')
const copy = () => import('../commands/sandbox/copy.js')
const saving = () => import('../commands/sandbox/saving.js')
const offers = () => import('../commands/sandbox/offers.js')
const ports = () => import('../commands/sandbox/ports.js')

const metadata = (description: string): Option =>
  new Option('--metadata <NAME=value>', `${description}; may be repeated`).argParser(pairs())
const workdir = (): Option =>
  new Option('-w, --workdir <folder>', "where it runs (default: the template's, or /home/user)")

export function declareSandboxCommands(program: Command): void {
  const sandbox = program.command('sandbox').description('create and use sandboxes').enablePositionalOptions()

  sandbox
    .command('create')
    .description('start a sandbox, and print its id')
    .option('--template <name>', 'its file system (default: base)')
    .addOption(backend())
    .option('--timeout <time>', 'its lifetime, such as 90s or 2h (default: 5m)', duration)
    .addOption(new Option('--on-timeout <action>', 'what happens then (default: kill)').choices(['kill', 'pause']))
    .option('--snapshot <name>', 'start from a snapshot')
    .option('--cpus <count>', 'how many processors', between(1, 64))
    .option('--memory <size>', 'from 256m (default: 1g)', size)
    .option('--disk <size>', 'the size of its disk, from 1g (default: 8g)', size)
    .option(
      '--capabilities <names>',
      'offer only these: commands, files, read-only-files, code, terminal, ports, or none',
      words,
    )
    .addOption(allow())
    .addOption(secret())
    .addOption(env())
    .addOption(metadata('a label to list it by'))
    .addOption(json())
    .action(async (flags) => (await lifecycle()).create(flags))

  sandbox
    .command('list')
    .alias('ls')
    .description('list sandboxes, newest first')
    .addOption(new Option('--state <state>', 'only those in this state').choices(['running', 'paused', 'stopped']))
    .addOption(metadata('only those with this label'))
    .option('-q, --quiet', 'print only their ids')
    .addOption(json())
    .action(async (flags) => (await lifecycle()).list(flags))

  sandbox
    .command('info')
    .description('describe a sandbox, and what it uses now')
    .argument('<sandbox>')
    .addOption(json())
    .action(async (id, flags) => (await lifecycle()).info(id, flags))

  sandbox
    .command('exec')
    .description('run a program, and exit with its code; piped input is passed on')
    .argument('<sandbox>')
    .argument('<command...>', 'a program and its arguments; for a pipeline, use sh -c')
    .option('-i, --interactive', 'pass input on from a terminal too')
    .addOption(new Option('-n, --no-stdin', 'pass no input on').conflicts('interactive'))
    .option('-t, --tty', 'run it on a terminal')
    .addOption(
      new Option('-d, --detach', 'leave it running, and print its process id').conflicts(['tty', 'interactive']),
    )
    .addOption(env())
    .addOption(workdir())
    .addOption(user())
    .option('--timeout <time>', 'kill it after this long', duration)
    .passThroughOptions()
    .action(async (id, typed: string[], _, command: Command) => {
      // Flags may also follow the id. From the program's name on, all is the program's.
      const { operands, unknown } = command.parseOptions(typed)
      const argv = [...operands, ...unknown]
      if (!argv[0]) command.error("error: missing required argument 'command'")
      if (unknown[0]?.startsWith('-') && operands.length === 0) command.error(`error: unknown option '${unknown[0]}'`)
      await (await import('../commands/sandbox/exec.js')).exec(id, argv, command.opts())
    })

  sandbox
    .command('run')
    .description('run one of its named commands, and exit with its code')
    .argument('<sandbox>')
    .argument('<name>')
    .argument('[args...]', 'each as NAME=value')
    .option('--timeout <time>', 'kill it sooner than its template would', duration)
    .action(async (id, name, args, flags) => (await offers()).run(id, name, args, flags))

  sandbox
    .command('capabilities')
    .description('list what its users may do, and its named commands')
    .argument('<sandbox>')
    .addOption(json())
    .action(async (id, flags) => (await offers()).capabilities(id, flags))

  sandbox
    .command('shell')
    .description('open a shell; with no id, in a new sandbox that ends with it')
    .argument('[sandbox]')
    .option('--template <name>', 'for a new sandbox (default: base)')
    .addOption(backend())
    .addOption(allow())
    .addOption(secret())
    .addOption(env())
    .addOption(workdir())
    .addOption(user())
    .action(async (id, flags) => (await import('../commands/sandbox/shell.js')).shell(id, flags))

  sandbox
    .command('allow')
    .description("change what a sandbox may reach, at once, and show its rules; a session's id works too")
    .argument('<sandbox>')
    .argument('[hosts...]', 'host, *.host, host:port, npm, pypi, apt or public')
    .option('--remove', 'take these rules away, and end their connections')
    .addOption(secret())
    .addOption(json())
    .action(async (id, hosts, flags) => (await import('../commands/sandbox/network.js')).allow(id, hosts, flags))

  sandbox
    .command('upload')
    .description('copy a file or folder in')
    .argument('<sandbox>')
    .argument('<local>', 'a path here, or - for stdin')
    .argument('[path]', 'a folder to copy it into, or its new path', '.')
    .addOption(user())
    .addOption(json())
    .action(async (id, local, path, flags) => (await copy()).upload(id, local, path, flags))

  sandbox
    .command('download')
    .description('copy a file or folder out')
    .argument('<sandbox>')
    .argument('<path>')
    .argument('[local]', 'a folder to copy it into, its new path, or - for stdout', '.')
    .addOption(user())
    .option('--max-size <size>', 'refuse to write more than this (default: 16g)', size)
    .addOption(json())
    .action(async (id, path, local, flags) => (await copy()).download(id, path, local, flags))

  sandbox
    .command('url')
    .description('print a URL, with its token, for a web server in a sandbox')
    .argument('<sandbox>')
    .argument('<port>', 'in the sandbox', port)
    .addOption(json())
    .action(async (id, number, flags) => (await ports()).url(id, number, flags))

  sandbox
    .command('forward')
    .description("carry TCP from this machine's loopback to a sandbox, until Ctrl-C")
    .argument('<sandbox>')
    .argument('<ports...>', 'PORT, or LOCAL:PORT; a LOCAL of 0 takes any that is free')
    .addOption(json())
    .action(async (id, mappings, flags) => (await ports()).forward(id, mappings, flags))

  sandbox
    .command('timeout')
    .description('let a sandbox live for this long from now')
    .argument('<sandbox>')
    .argument('<time>', 'such as 90s or 2h', duration)
    .action(async (id, timeoutMs) => (await lifecycle()).extend(id, timeoutMs))

  sandbox
    .command('pause')
    .description("save sandboxes, and free the host's memory")
    .argument('<sandbox...>')
    .action(async (ids) => (await saving()).pause(ids))

  sandbox
    .command('resume')
    .description('go on from a pause')
    .argument('<sandbox...>')
    .option('--timeout <time>', 'a new lifetime', duration)
    .action(async (ids, flags) => (await saving()).resume(ids, flags))

  sandbox
    .command('fork')
    .description('start copies of a sandbox, and print their ids')
    .argument('<sandbox>')
    .option('--count <count>', 'how many', between(1, 64))
    .option('--timeout <time>', "their lifetime (default: as long as the parent's)", duration)
    .addOption(json())
    .action(async (id, flags) => (await saving()).fork(id, flags))

  sandbox
    .command('snapshot')
    .description('save a sandbox under a name')
    .argument('<sandbox>')
    .argument('<name>')
    .addOption(json())
    .action(async (id, name, flags) => (await saving()).snapshot(id, name, flags))

  const snapshot = program.command('snapshot').description('list and remove snapshots')
  snapshot
    .command('list')
    .alias('ls')
    .description('list snapshots, newest first')
    .addOption(json())
    .action(async (flags) => (await saving()).listSnapshots(flags))
  snapshot
    .command('rm')
    .description('delete snapshots; their sandboxes are not harmed')
    .argument('<name...>')
    .action(async (names) => (await saving()).removeSnapshots(names))

  sandbox
    .command('kill')
    .alias('rm')
    .description('end sandboxes and delete their disks')
    .argument('<sandbox...>')
    .action(async (ids) => (await lifecycle()).kill(ids))
}
