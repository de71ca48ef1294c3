import { HutchError } from '../../protocol/errors.js'
import type { KeyInfo } from '../../protocol/project-api.js'
import type { Liberty } from '../../protocol/terms.js'
import { Client } from '../../sdk/client.js'
import { ON_BEHALF_OF } from '../../sdk/endpoint.js'
import type { ToolkitOptions } from '../../sdk/toolkit/options.js'
import { Toolkit } from '../../sdk/toolkit/toolkit.js'
import { TOOL_NAMES } from '../../sdk/toolkit/tools/index.js'
import { toolsFor } from './admission.js'
import { HttpSession, type Patience } from './session.js'

const MAX_SESSIONS = 1024
const MAX_SESSIONS_OF_A_KEY = 64

/** The open sessions, each of which belongs to the key that began it. */
export class HttpSessions {
  readonly #all = new Map<string, HttpSession>()

  constructor(
    private readonly options: ToolkitOptions,
    private readonly withheld: Liberty[],
    private readonly patience: Patience,
  ) {}

  /** Only the daemon knows keys. One that is too old to keep to a visitor's has no such route, and so lets nobody in. */
  identify(key: string, client = this.#clientFor(key)): Promise<KeyInfo> {
    return client.json('GET', '/key')
  }

  begin(key: string, info: KeyInfo): HttpSession {
    const hint = 'End one with a DELETE, or wait until one has been idle for long enough.'
    if (this.#of(key).length >= MAX_SESSIONS_OF_A_KEY)
      throw new HutchError('rate_limited', `This key has ${MAX_SESSIONS_OF_A_KEY} sessions already.`, hint)
    if (this.#all.size >= MAX_SESSIONS)
      throw new HutchError('host_full', `This server has ${MAX_SESSIONS} sessions already.`, hint)
    const toolkit = new Toolkit({ ...this.#optionsFor(key), tools: toolsFor(info, this.options.tools ?? TOOL_NAMES) })
    const session = new HttpSession(key, toolkit, this.patience)
    this.#all.set(session.id, session)
    void session.connection.closed.then(() => this.#all.delete(session.id))
    return session
  }

  /** Another key's is as good as none. */
  find(id: string, key: string): HttpSession {
    const session = this.#all.get(id)
    if (session?.key === key) return session
    throw new HutchError('not_found', 'There is no such session. It may have ended.', 'Initialize a new one.')
  }

  /** Ends the sessions of keys that have been revoked or have expired, which may be making no request. */
  async checkKeys(): Promise<void> {
    for (const key of new Set([...this.#all.values()].map((session) => session.key))) {
      const failure = await this.identify(key, this.#clientFor(key).withoutStarting()).then(() => {}, HutchError.from)
      if (failure?.code === 'unauthorized') await closeAll(this.#of(key))
    }
  }

  close(): Promise<void> {
    return closeAll([...this.#all.values()])
  }

  #of(key: string): HttpSession[] {
    return [...this.#all.values()].filter((session) => session.key === key)
  }

  #optionsFor(key: string): ToolkitOptions {
    return { ...this.options, [ON_BEHALF_OF]: { key, withheld: this.withheld } }
  }

  #clientFor(key: string): Client {
    return Client.for(this.#optionsFor(key))
  }
}

async function closeAll(sessions: HttpSession[]): Promise<void> {
  await Promise.all(sessions.map(({ connection }) => connection.close()))
}
