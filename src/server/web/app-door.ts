import { randomBytes } from 'node:crypto'
import type { Server } from 'node:http'
import { HutchError } from '../../protocol/errors.js'
import type { Variables } from '../../protocol/network-api.js'
import { APP_PATH } from '../../protocol/sandbox-names.js'
import type { LinkRequest, SignInLink } from '../../protocol/web-api.js'
import type { Place, SignIns } from '../../store/sign-ins.js'
import { LOCAL_DOOR } from '../access.js'
import type { Door } from '../http.js'
import { listen } from '../listeners.js'

const USUAL_PORT = 4883
const LINK_MS = 5 * 60_000

const SPENT = new HutchError('unauthorized', 'This link has been used, or has expired.', 'Run "hutch web" for another.')

/** The loopback ports at which the owner's browsers sign in. They open again with each daemon, while any is signed in. */
export class AppDoor {
  readonly #links = new Map<string, Place>()
  readonly #ports = new Set<number>()
  #variables: Variables = {}

  constructor(
    private readonly signIns: SignIns,
    private readonly ownPorts: Set<number>,
    private readonly serverFor: (door: Door) => Server,
  ) {}

  /** A daemon that left now would take an unused link with it. */
  get isExpecting(): boolean {
    return this.#links.size > 0
  }

  /** Another program may have taken a port meanwhile. The next link then says so. */
  async reopen(): Promise<void> {
    for (const port of new Set(this.signIns.places().map(({ port }) => port))) await this.#open(port).catch(() => {})
  }

  async link({ port: asked, url, variables }: LinkRequest): Promise<SignInLink> {
    const port = await this.#open(asked ?? this.signIns.places()[0]?.port ?? [...this.#ports].at(-1) ?? USUAL_PORT)
    const { origin, host } = new URL(url ?? `http://${LOCAL_DOOR.host}:${port}`)
    const code = randomBytes(24).toString('hex')
    this.#variables = variables
    this.#links.set(code, { host, port })
    setTimeout(() => this.#links.delete(code), LINK_MS).unref()
    // In the fragment, which no proxy and no log sees.
    return { url: `${origin}${APP_PATH}/#link=${code}`, port, expiresAt: new Date(Date.now() + LINK_MS).toISOString() }
  }

  /** Returns a token, the first time. */
  redeem(code: string, host: string | undefined): string {
    const place = this.#links.get(code)
    if (!place || place.host !== host) throw SPENT
    this.#links.delete(code)
    return this.signIns.create(place)
  }

  forgetLinks(): void {
    this.#links.clear()
  }

  async #open(port: number): Promise<number> {
    if (this.#ports.has(port)) return port
    const browsers: Door['browsers'] = {
      variables: () => this.#variables,
      isOwnHost: (host) =>
        /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) ||
        [...this.#links.values(), ...this.signIns.places()].some((place) => place.host === host),
    }
    const server = this.serverFor({ ...LOCAL_DOOR, needsKey: true, browsers })
    const opened = await listen(server, LOCAL_DOOR.host, port, this.ownPorts)
    this.#ports.add(opened)
    return opened
  }
}
