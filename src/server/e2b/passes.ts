// The tokens that a client uses inside a sandbox in place of its key. Each stands for one key, and ends with it.
import { createHash, createHmac } from 'node:crypto'
import { HutchError } from '../../protocol/errors.js'
import type { Sandbox } from '../../sandboxes/sandbox.js'
import type { Core } from '../core.js'
import type { Caller } from '../http.js'
import { isToken } from '../ports/token.js'
import type { Note, Notes } from './notes.js'

/** `access` is for commands, files and cells. `traffic` is for ports and code contexts. */
export type TokenKind = 'access' | 'traffic'

export interface Pass {
  sandbox: Sandbox
  keyId: string
}

export interface Signed {
  signature: string
  /** All that was signed, but for the token. */
  parts: [path: string, operation: 'read' | 'write', user: string]
  /** In seconds since 1970. */
  expiration: string | undefined
}

const GONE = new HutchError('sandbox_stopped', 'It was killed, or reached its timeout.', 'Create another.')

const refusal = (message: string): HutchError =>
  new HutchError('unauthorized', message, 'Connect to the sandbox again, with a key.')

const tokenOf = (secret: string, kind: TokenKind, keyId: string): string =>
  createHmac('sha256', secret).update(`${kind} ${keyId}`).digest('hex')

export class Passes {
  constructor(
    private readonly core: Core,
    private readonly notes: Notes,
  ) {}

  issue(sandbox: Sandbox, caller: Caller): Record<TokenKind, string> {
    const keyId = caller.key?.id ?? ''
    const others = (this.notes.of(sandbox).keyIds ?? []).filter((id) => id !== keyId && this.core.keys.withId(id))
    const { secret } = this.notes.update(sandbox, { keyIds: [...others, keyId] })
    return { access: tokenOf(secret, 'access', keyId), traffic: tokenOf(secret, 'traffic', keyId) }
  }

  byToken(id: string, kind: TokenKind, shown: unknown): Pass {
    const sandbox = this.#find(id)
    const { secret = '', keyIds = [] } = this.notes.of(sandbox)
    const keyId = keyIds.find((one) => isToken(shown, tokenOf(secret, kind, one)))
    if (keyId) return { sandbox, keyId }
    throw refusal(`This needs the sandbox's ${kind} token.`)
  }

  /** A public port needs no token, for as long as one of the sandbox's keys lasts. */
  forPort(id: string, shown: unknown): Pass {
    const sandbox = this.#find(id)
    const { network, keyIds = [] } = this.notes.of(sandbox)
    const isPublic = network !== undefined && network.allowPublicTraffic !== false
    const keyId = isPublic && keyIds.find((one) => this.core.access.lasts(one))
    return keyId ? { sandbox, keyId } : this.byToken(id, 'traffic', shown)
  }

  /** A signed URL does not say whose it is. */
  bySignature({ signature, parts, expiration }: Signed): Pass {
    const signs = ({ secret }: Note, keyId: string): boolean => {
      const text = [...parts, tokenOf(secret, 'access', keyId), ...(expiration ? [expiration] : [])].join(':')
      return isToken(signature, `v1_${createHash('sha256').update(text).digest('base64').replace(/=+$/, '')}`)
    }
    if (expiration && !(Number(expiration) * 1000 > Date.now())) throw refusal('The signature has expired.')
    for (const [id, note] of this.notes.all()) {
      const keyId = note.keyIds.find((one) => signs(note, one))
      if (keyId) return { sandbox: this.#find(id), keyId }
    }
    throw refusal('The signature is not that of any sandbox for this path, user and method.')
  }

  #find(id: string): Sandbox {
    const sandbox = this.core.sandboxes.registry.get(id)
    if (sandbox?.record.role !== 'sandbox' || sandbox.record.unfinished) throw GONE
    return sandbox
  }
}
