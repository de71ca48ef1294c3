// The guest agent: the only process in a sandbox that holds the channel. Its argument names the backend.
import { type GuestOperations, guestOperations, type HostOperations, hostOperations } from '../protocol/operations.js'
import { Peer } from '../protocol/peer.js'
import type { BackendName } from '../protocol/sandbox-api.js'
import { createHandlers } from './handlers.js'
import { namespaceMachine } from './machines/namespace.js'
import { vmMachine } from './machines/vm.js'

const MACHINES = { vm: vmMachine, namespace: namespaceMachine }

// No stack leaves the guest, and every read that would block throws.
Error.stackTraceLimit = 0

// One operation's stray failure must not end the sandbox.
process.on('unhandledRejection', console.error)

const machine = await MACHINES[process.argv[2] as BackendName]()
const host: Peer<HostOperations, GuestOperations> = new Peer(machine.transport, {
  role: { side: 'guest' },
  calls: hostOperations,
  serves: guestOperations,
  handlers: () => handlers,
})
const handlers = createHandlers(machine, host)

// The daemon has died. What was written is kept, and the machine follows its agent out.
await host.channel.closed
await machine.sync()
process.exit(1)
