import { buffer } from 'node:stream/consumers'
import type { GuestOperations, HostOperations } from '../protocol/operations.js'
import { bodiesOf } from '../protocol/packets.js'
import type { Caller, Handlers } from '../protocol/peer.js'
import { Contexts } from './code/contexts.js'
import { defaults } from './defaults.js'
import { readChunks, writeChunks } from './files/contents.js'
import { inspect } from './files/details.js'
import { exists, listFolder, makeFolder, move, remove, statEntry } from './files/entries.js'
import { receiveFile, sendFile } from './files/hatch.js'
import { search } from './files/search.js'
import { readFolder, writeFolder } from './files/transfer.js'
import { watch, watchClosely } from './files/watch.js'
import { furnish } from './furnish.js'
import { BackgroundCommands } from './harness/background/commands.js'
import { runTurn } from './harness/loop.js'
import type { Machine } from './machines/machine.js'
import { measure } from './machines/metrics.js'
import { Network } from './network/network.js'
import { Commands } from './processes/commands.js'
import { tunnel } from './tunnel.js'
import { accountOf } from './users.js'
import { warmUp } from './warm-up.js'
import { workspaceHandlers } from './workspace/handlers.js'
import type { Workspace } from './workspace/workspace.js'

/** For an operation that has no result. */
const done = async (work: void | Promise<void>): Promise<null> => (await work) ?? null

/** All that the agent does for the host. */
export function createHandlers(machine: Machine, host: Caller<HostOperations>): Handlers<GuestOperations> {
  const commands = new Commands()
  const background = new BackgroundCommands(commands)
  const contexts = new Contexts()
  const network = new Network(host, machine)
  let opened: Promise<Workspace> | undefined
  const workspace = (replaces = false): Promise<Workspace> => (opened ??= machine.openWorkspace({ replaces }))

  return {
    'machine.warm': () => done(warmUp()),
    async 'machine.start'({ cwd, envs, user = 'user', network: settings, ...options }, { input }) {
      await machine.start({ ...options, entropy: await buffer(bodiesOf(input)) })
      Object.assign(defaults, { identity: options.hostname, cwd, envs, user, home: accountOf(user).home })
      await network.configure(settings)
      return done(furnish())
    },
    'machine.freeze'() {
      network.relay.hold(true)
      return done(machine.freeze())
    },
    async 'machine.resume'({ cwd, envs, network: settings, ...options }, { input }) {
      machine.resume({ ...options, entropy: await buffer(bodiesOf(input)) })
      Object.assign(defaults, { identity: options.hostname, cwd, envs })
      await network.configure(settings)
      return done(network.relay.hold(false))
    },
    'machine.configure'({ envs, network: settings }) {
      defaults.envs = envs
      return network.configure(settings)
    },
    'machine.sync': () => done(machine.sync()),
    'machine.metrics': () => measure(machine),

    'files.list': listFolder,
    'files.stat': statEntry,
    'files.inspect': inspect,
    'files.exists': exists,
    async 'files.read'(request, { send }) {
      for (const chunk of readChunks(request)) await send(null, chunk)
      return null
    },
    'files.write': (request, { input }) => done(writeChunks(request, bodiesOf(input))),
    'hatch.read': (request, call) => done(sendFile(request, call)),
    'hatch.write': (request, call) => done(receiveFile(request, call)),
    'files.mkdir': makeFolder,
    'files.remove': (request, { signal }) => remove(request, signal),
    'files.move': (request, { signal }) => done(move(request, signal)),
    'files.search': (request, { signal }) => search(request, signal),
    'files.watch': (request, call) => done(watch(request, call)),
    'files.watchClosely': (request, call) => done(watchClosely(request, call)),
    async 'files.download'(request, { send }) {
      for (const { head, body } of readFolder(request)) await send(head, body)
      return null
    },
    'files.upload': (request, { input }) => writeFolder(request, input),

    'commands.start': (request, call) => commands.start(request, call),
    'commands.attach': ({ pid, fromNow }, call) => commands.attach(pid, call, { fromNow }),
    'commands.list': () => commands.list(),
    'commands.origins': () => commands.origins(),
    'commands.write': ({ pid, end }, { input }) => done(commands.write(pid, bodiesOf(input), { end })),
    'commands.resize': ({ pid, ...size }) => done(commands.resize(pid, size)),
    'commands.signal': ({ pid, signal }) => commands.signal(pid, signal),
    'commands.kill': ({ pid }) => commands.kill(pid),

    'code.run': (cell, call) => contexts.get(cell.contextId).run(cell, call),
    'code.create': (request) => contexts.create(request),
    'code.list': () => contexts.list(),
    'code.interrupt': ({ contextId }) => done(contexts.get(contextId).interrupt()),
    'code.restart': ({ contextId }) => done(contexts.get(contextId).restart()),
    'code.remove': ({ contextId }) => done(contexts.remove(contextId)),

    'ports.connect': ({ port }, call) => done(tunnel(port, call)),

    ...workspaceHandlers(workspace),

    async 'harness.turn'(request, { signal }) {
      const source = (await workspace()).context
      return done(runTurn(request, { host, source, background, signal, sync: machine.sync }))
    },
  }
}
