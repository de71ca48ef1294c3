import { createSocket } from 'node:dgram'
import type { Destination } from '../../protocol/hosts.js'
import type { GuestNetwork } from '../../protocol/network-api.js'
import type { HostOperations } from '../../protocol/operations.js'
import type { Caller } from '../../protocol/peer.js'
import { RELAY_PORT } from '../../protocol/workspace.js'
import { defaults } from '../defaults.js'
import type { Machine } from '../machines/machine.js'
import { answerQuery } from './dns.js'
import { environmentFor, PROXY } from './environment.js'
import { Relay } from './relay.js'
import { AddressStandIns, listen, NamedStandIns } from './stand-ins.js'

/** The guest's ways out, all on loopback: a proxy, a resolver, a harness's relay, and listeners that stand in for other hosts. */
export class Network {
  readonly relay: Relay
  readonly #addresses: AddressStandIns
  #configured: Promise<unknown>

  constructor(host: Caller<HostOperations>, machine: Pick<Machine, 'claimAddress'>) {
    this.relay = new Relay(host)
    this.#addresses = new AddressStandIns(this.relay, machine.claimAddress)
    this.#configured = Promise.all([
      listen(this.relay, PROXY, null),
      listen(this.relay, { ...PROXY, port: RELAY_PORT }, 'harness'),
    ])
    serveNames(new NamedStandIns(this.relay))
  }

  /** Returns the addresses that it cannot listen on. */
  configure(network: GuestNetwork): Promise<Destination[]> {
    defaults.network = environmentFor(network)
    const failed = this.#configured.then(() => this.#addresses.set(network.addresses))
    this.#configured = failed
    return failed
  }
}

/** With an empty resolv.conf, every resolver asks here. */
function serveNames(names: NamedStandIns): void {
  const socket = createSocket('udp4').on('error', console.error)
  socket.on('message', async (query, { address, port }) => {
    const reply = await answerQuery(query, (name) => names.addressOf(name))
    if (reply) socket.send(reply, port, address)
  })
  socket.bind(53, '127.0.0.1')
}
