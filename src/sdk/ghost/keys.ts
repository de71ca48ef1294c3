import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import type { KeyInfo, NewKey } from '../../protocol/project-api.js'
import type { Client } from '../client.js'

export interface KeyOptions {
  /** A label. */
  name?: string | undefined
  readOnly?: boolean | undefined
  /** Default: it does not expire. */
  expiresInMs?: number | undefined
}

/** Keys that reach one ghost and nothing else. Only the daemon's owner manages them. */
export class GhostKeys {
  constructor(
    private readonly client: Client,
    private readonly ghost: string,
  ) {}

  create(options: KeyOptions = {}): Promise<NewKey> {
    return this.client.json('POST', '/keys', { json: { ...options, ghost: this.ghost } })
  }

  async list(): Promise<KeyInfo[]> {
    return (await this.client.json<KeyInfo[]>('GET', '/keys')).filter(({ ghost }) => ghost === this.ghost)
  }

  async revoke(id: string): Promise<KeyInfo> {
    if (id.trim() && (await this.list()).some((key) => key.id.startsWith(id.trim())))
      return this.client.json('POST', '/keys/revoke', { json: { idOrKey: id } })
    const hint = `"hutch ghost keys list ${this.ghost}" shows them.`
    throw new HutchError('not_found', `${this.ghost} has no key "${inline(id.slice(0, 13))}".`, hint)
  }
}
