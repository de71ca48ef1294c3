// The guest agent: root in the VM, and the only process there that holds the channel.
import { buffer } from 'node:stream/consumers'
import { type GuestOperations, guestOperations, type HostOperations, hostOperations } from '../protocol/operations.js'
import type { Packet } from '../protocol/packets.js'
import { type Handlers, Peer } from '../protocol/peer.js'
import { captureChanges } from './capture.js'
import { listFolder, readChunks, writeChunks } from './files.js'
import { runTurn } from './harness/loop.js'
import { sync } from './linux.js'
import { Machine } from './machine.js'
import { openPort } from './port.js'
import { runProcess, shell } from './processes.js'
import { warmUp } from './warm-up.js'

const machine = new Machine()

const handlers: Handlers<GuestOperations> = {
  'machine.warm': () => warmUp().then(() => null),
  async 'machine.start'(request, { input }) {
    machine.start({ ...request, entropy: await buffer(bodies(input)) })
    return null
  },
  'machine.sync': () => sync().then(() => null),

  'files.list': ({ path }) => listFolder(path),
  async 'files.read'({ path }, { send }) {
    for (const chunk of readChunks(path)) await send(null, chunk)
    return null
  },
  async 'files.write'({ path }, { input }) {
    await writeChunks(path, bodies(input))
    return null
  },

  'commands.run': ({ command, ...options }, { input, send, signal }) =>
    runProcess(shell(command), {
      ...options,
      signal,
      stdin: bodies(input),
      onOutput: (stream, bytes) => send({ stream }, bytes),
    }),

  'workspace.mount'() {
    machine.mountWorkspace()
    return null
  },
  'workspace.capture': (known, call) => captureChanges(known, call).then(() => null),

  'harness.turn': (request, { signal }) => runTurn(request, { host, signal, sync }).then(() => null),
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
