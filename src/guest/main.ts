// The guest agent: root in the VM, and the only process there that holds the channel.
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { until } from '../protocol/deadline.js'
import { type GuestOperations, guestOperations, type HostOperations, hostOperations } from '../protocol/operations.js'
import type { Packet } from '../protocol/packets.js'
import { type Handlers, Peer } from '../protocol/peer.js'
import { WORKSPACE } from '../protocol/workspace.js'
import { listFolder, readChunks, writeChunks } from './files.js'
import { runTurn } from './harness/loop.js'
import { sync } from './linux.js'
import { Machine } from './machine.js'
import { openPort } from './port.js'
import { runProcess, shell } from './processes.js'
import { finishRepository, forcedPaths, requestRepository } from './repository.js'
import { warmUp } from './warm-up.js'
import { captureChanges, loadFiles, TICK_MS } from './workspace.js'

const machine = new Machine()

/** The workspace's first commit is made while the model thinks. All that could change a file waits for it. */
let firstCommit: Promise<unknown> = Promise.resolve()
const writable = (signal: AbortSignal): Promise<unknown> => until(firstCommit, signal)

const handlers: Handlers<GuestOperations> = {
  'machine.warm': () => warmUp().then(() => null),
  async 'machine.start'(request, { input }) {
    machine.start({ ...request, entropy: await buffer(bodies(input)) })
    firstCommit = finishRepository().catch(console.error)
    return null
  },
  'machine.sync': () => sync().then(() => null),

  'files.list': ({ path }) => listFolder(path),
  async 'files.read'({ path }, { send }) {
    for (const chunk of readChunks(path)) await send(null, chunk)
    return null
  },
  async 'files.write'({ path }, { input, signal }) {
    await writable(signal)
    await writeChunks(path, bodies(input))
    return null
  },

  async 'commands.run'({ command, ...options }, { input, send, signal }) {
    await writable(signal)
    return runProcess(shell(command), {
      ...options,
      signal,
      stdin: bodies(input),
      onOutput: (stream, bytes) => send({ stream }, bytes),
    })
  },

  async 'workspace.load'(_, { input }) {
    // The files keep the modes that they had.
    const umask = process.umask(0)
    const stamps = await loadFiles(WORKSPACE, input).finally(() => process.umask(umask))
    requestRepository()
    await Promise.all([sync(), sleep(TICK_MS)])
    firstCommit = finishRepository().catch(console.error)
    return stamps
  },
  async 'workspace.capture'(known, { send, signal }) {
    await captureChanges(known, await forcedPaths(signal), send)
    return null
  },

  async 'harness.turn'(request, { signal }) {
    await runTurn(request, { host, signal, writable: () => writable(signal), sync })
    return null
  },
}

const host: Peer<HostOperations, GuestOperations> = new Peer(await openPort(), {
  role: { side: 'guest' },
  calls: hostOperations,
  serves: guestOperations,
  handlers: () => handlers,
})

// Without its channel the machine is of no use. Init follows the agent out, and QEMU follows init.
console.error(await host.channel.closed)
process.exit(1)

async function* bodies(packets: AsyncIterable<Packet<unknown>>): AsyncGenerator<Buffer> {
  for await (const { body } of packets) yield body
}
