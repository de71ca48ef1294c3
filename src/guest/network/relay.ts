import type { Socket } from 'node:net'
import { Bell } from '../../protocol/deadline.js'
import type { Destination } from '../../protocol/hosts.js'
import type { Connecting, HostOperations } from '../../protocol/operations.js'
import { toPackets } from '../../protocol/packets.js'
import type { Caller, CallOptions } from '../../protocol/peer.js'

/** Fewer than the channel lets a guest open, so that a turn still gets through. Further ones wait. */
const MAX_CALLS = 240

/** Carries the guest's connections and lookups to the host, which decides what becomes of them. */
export class Relay {
  readonly #changed = new Bell()
  #calls = 0
  #isHeld = false

  constructor(private readonly host: Caller<HostOperations>) {}

  /** While memory is being saved, no frame may be on its way. */
  hold(isHeld: boolean): void {
    this.#isHeld = isHeld
    this.#changed.ring()
  }

  lookUp(name: string): Promise<number[]> {
    return this.#inTurn(() => this.host.call('egress.lookup', { name }))
  }

  /** With no destination, the host answers as an HTTP proxy. A harness is answered as by its provider. */
  carry(socket: Socket, destination: Destination | 'harness' | null): void {
    const closed = new AbortController()
    const { signal } = closed
    socket.on('error', () => {}).once('close', () => socket.readableEnded || closed.abort())
    const options: CallOptions<Connecting> = {
      signal,
      input: toPackets(socket.iterator({ destroyOnReturn: false })),
      async onOutput({ head, body }) {
        if (head === 'end') socket.end()
        else await new Promise<void>((resolve, reject) => socket.write(body, (e) => (e ? reject(e) : resolve())))
      },
    }
    const connect = (): Promise<null> =>
      destination === 'harness'
        ? this.host.call('relay.connect', null, options)
        : this.host.call('egress.connect', destination, options)
    this.#inTurn(connect).then(
      () => socket.destroySoon(),
      // A reset, so that half a response cannot pass for a whole one.
      () => (socket.writable ? socket.resetAndDestroy() : socket.destroy()),
    )
  }

  async #inTurn<T>(call: () => Promise<T>): Promise<T> {
    while (this.#isHeld || this.#calls >= MAX_CALLS) await this.#changed.wait()
    this.#calls += 1
    return call().finally(() => {
      this.#calls -= 1
      this.#changed.ring()
    })
  }
}
