// The adapter for E2B's clients, on the same port as Hutch's own API, which is all under /v1.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import type { Core } from '../core.js'
import { type Door, type Listener, listenerOf } from '../http.js'
import { proxyRequest, proxyUpgrade } from '../ports/proxy.js'
import type { Adapter } from './adapter.js'
import { addressOf } from './address.js'
import { controlApp } from './control/app.js'
import { envdApp } from './envd/app.js'
import { Notes } from './notes.js'
import { Passes } from './passes.js'
import { entranceTo } from './ports.js'

const CONTROL_PATHS = /^\/(v[23]\/)?(sandboxes|snapshots|templates|volumes|secrets)([/?]|$)/
const SIGNED_PATHS = /^\/files(\?|$)/

export class E2bDoor {
  readonly #adapter: Adapter
  readonly #control: Listener
  readonly #envd: Listener

  constructor(core: Core) {
    const notes = new Notes(core.db)
    this.#adapter = { ...core, notes, passes: new Passes(core, notes) }
    this.#control = listenerOf(controlApp(this.#adapter))
    this.#envd = listenerOf(envdApp(this.#adapter))
  }

  /** Returns false for a request that is not E2B's. */
  request(request: IncomingMessage, response: ServerResponse, door: Door): boolean {
    const [address, { url = '' }] = [addressOf(request, this.#adapter), request]
    if (address && !address.isEnvd)
      void proxyRequest(request, response, entranceTo(this.#adapter, address, door, response))
    else if (address || SIGNED_PATHS.test(url)) void this.#envd(request, response, door)
    else if (CONTROL_PATHS.test(url)) void this.#control(request, response, door)
    else return false
    return true
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer, door: Door): boolean {
    const address = addressOf(request, this.#adapter)
    if (address) void proxyUpgrade(request, socket, head, entranceTo(this.#adapter, address, door, socket))
    return address !== undefined
  }
}
