// For programs that know no proxy, each destination gets a listener on loopback that stands in for it.
import { once } from 'node:events'
import { createServer, isIP, type Server } from 'node:net'
import { type Destination, formatPattern, isLoopbackHost } from '../../protocol/hosts.js'
import type { Relay } from './relay.js'

const MAX_LISTENERS = 1024

/** While it listens, no server of the guest's own can take that port on all addresses. Port 80 is often wanted. */
const lingerMs = (port: number): number => (port === 80 ? 15_000 : 3_600_000)

export async function listen(
  relay: Relay,
  on: Destination,
  destination: Destination | 'harness' | null,
): Promise<Server> {
  const options = { allowHalfOpen: true, noDelay: true }
  const server = createServer(options, (socket) => relay.carry(socket, destination))
  await once(server.listen(on), 'listening')
  return server.on('error', () => {})
}

/** Gives each name that is looked up an address of its own in 127.77.0.0/16. */
export class NamedStandIns {
  readonly #addresses = new Map<string, string>()
  readonly #listeners = new Map<string, { ready: Promise<unknown>; timer: NodeJS.Timeout; close(): void }>()

  constructor(private readonly relay: Relay) {}

  async addressOf(name: string): Promise<string | undefined> {
    const ports = await this.relay.lookUp(name)
    const count = this.#addresses.size + 1
    if (ports.length === 0 || (count > 0xffff && !this.#addresses.has(name))) return undefined
    const address = this.#addresses.get(name) ?? `127.77.${count >> 8}.${count & 0xff}`
    this.#addresses.set(name, address)
    await Promise.all(ports.map((port) => this.#listen({ host: address, port }, name)))
    return address
  }

  #listen(on: Destination, name: string): Promise<unknown> {
    const key = formatPattern(on)
    const existing = this.#listeners.get(key)
    if (existing?.timer.refresh()) return existing.ready
    if (this.#listeners.size >= MAX_LISTENERS) this.#listeners.values().next().value?.close()
    const close = (): void => {
      clearTimeout(timer)
      this.#listeners.delete(key)
      void ready.then((server) => server?.close())
    }
    const timer = setTimeout(close, lingerMs(on.port))
    const ready: Promise<Server | undefined> = listen(this.relay, on, { host: name, port: on.port }).then(
      (server) => server.on('connection', () => timer.refresh()),
      () => void close(),
    )
    this.#listeners.set(key, { ready, timer, close })
    return ready
  }
}

/** Listens on the very addresses that the rules name. */
export class AddressStandIns {
  readonly #servers = new Map<string, Server>()

  constructor(
    private readonly relay: Relay,
    /** Makes an address that is not loopback one of the guest's own, where the backend can. */
    private readonly claim: (address: string) => Promise<void>,
  ) {}

  /** Returns those that it cannot listen on. */
  async set(destinations: Destination[]): Promise<Destination[]> {
    const wanted = new Map(destinations.map((destination) => [formatPattern(destination), destination]))
    for (const [key, server] of this.#servers) if (!wanted.has(key) && server.close()) this.#servers.delete(key)
    const failed: Destination[] = []
    for (const [key, destination] of wanted) {
      if (this.#servers.has(key)) continue
      const { host, port } = destination
      try {
        if (!isLoopbackHost(host)) await this.claim(host)
        this.#servers.set(key, await listen(this.relay, { host: isIP(host) ? host : '127.0.0.1', port }, destination))
      } catch {
        failed.push(destination)
      }
    }
    return failed
  }
}
