import type { SessionInfo } from '../../protocol/api.js'
import type { Diff } from '../../protocol/diff-api.js'
import { HutchError } from '../../protocol/errors.js'
import type { Client } from '../client.js'
import { type ApplyResult, applyChanges } from './apply.js'

/** What passes between a session and its folder once it is open. */
export class Changes {
  /** The last diff that was handed out, until the owner does something that would change it. */
  #reviewed: Diff | undefined

  constructor(
    private readonly session: Pick<SessionInfo, 'id' | 'dir'>,
    private readonly connection: () => Client,
  ) {}

  forget(): void {
    this.#reviewed = undefined
  }

  async diff(signal?: AbortSignal): Promise<Diff> {
    this.#reviewed = await this.connection().json<Diff>('POST', `/sessions/${this.session.id}/diffs`, { signal })
    return this.#reviewed
  }

  async apply(diff?: Pick<Diff, 'id'>): Promise<ApplyResult> {
    const { id } = diff ?? this.#reviewed ?? (await this.diff())
    const route = `/sessions/${this.session.id}/diffs/${encodeURIComponent(id)}`
    const client = this.connection()
    const result = await applyChanges(this.session.dir, await client.stream('GET', `${route}/content`)).catch(
      async (thrown) => {
        const error = HutchError.from(thrown)
        await client.json('POST', `${route}/refused`, { json: { code: error.code } }).catch(() => {})
        throw error
      },
    )
    this.forget()
    await client.json('POST', `${route}/applied`)
    return result
  }
}
