import { join } from 'node:path'
import { deadline } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { canonicalHost, isLoopbackHost } from '../../protocol/hosts.js'
import type { Variables } from '../../protocol/network-api.js'
import { inline } from '../../protocol/plain-text.js'
import { parseReference, type SourceName, STORE_NAMES, type StoreName } from '../../protocol/references.js'
import type { StoredCredential } from '../../protocol/settings-api.js'
import type { Config } from '../../store/config.js'
import type { Database } from '../../store/database.js'
import { reasonOf } from '../outbound/causes.js'
import type { Fetch } from '../outbound/outbound.js'
import { aws } from './aws.js'
import { azure } from './azure.js'
import { env } from './env.js'
import { file } from './file.js'
import { keystore } from './keystore.js'
import type { CredentialSource, CredentialStore } from './source.js'
import { vault } from './vault.js'

const READ_MS = 45_000

/** Follows references, and keeps the credentials that the owner gives to Hutch. No value is cached. */
export class Credentials {
  readonly #stores: Record<StoreName, CredentialStore>
  readonly #sources: Record<SourceName, CredentialSource>
  readonly #filePath: string

  constructor(
    home: string,
    private readonly db: Database,
    private readonly config: () => Config,
    private readonly fetch: Fetch,
  ) {
    this.#filePath = join(home, 'credentials.json')
    this.#stores = { keystore: keystore(home), file: file(this.#filePath) }
    this.#sources = { ...this.#stores, env, vault, aws, azure }
  }

  /** `reference` may also be the bare name of a stored one. */
  async read(reference: string, variables: Variables): Promise<string> {
    const { source, name } = parseReference(this.find(reference) ?? reference) ?? {}
    using limit = deadline(READ_MS, new HutchError('timeout', 'its store does not answer', 'Try again.'))
    const read = (inner: string): Promise<string> => this.read(inner, variables)
    const context = {
      variables,
      settings: this.config().credentials,
      fetch: this.#fetchFor(source),
      read,
      signal: limit.signal,
    }
    const value =
      source && name && (await this.#sources[source].read(name, context).catch(failed(`${reference} cannot be read`)))
    if (value?.trim()) return value.trim()
    const hints: Partial<Record<SourceName, string>> = {
      env: `Set ${name} and try again.`,
      vault: 'Check its mount, its path and its field.',
      aws: 'Check its name, its field and the region.',
      azure: 'Check its name, its field and the vault.',
    }
    const hint = (source && hints[source]) ?? `Store it with "hutch creds set ${inline(name ?? reference)}".`
    throw new HutchError('key_missing', `There is no credential ${inline(reference)}.`, hint)
  }

  /** The reference of a stored credential, by that or by its bare name. */
  find(reference: string): string | undefined {
    const candidates = [reference, ...STORE_NAMES.map((store) => `${store}:${reference}`)]
    return candidates.find((one) => this.db.get('SELECT 1 FROM credentials WHERE reference = ?', one))
  }

  stored(): { reference: string; storedAt: string }[] {
    return this.db.all('SELECT reference, stored_at AS storedAt FROM credentials ORDER BY reference')
  }

  /** With no `store`, it replaces the one of that name, or else goes to the keystore if there is one. */
  async store(name: string, value: string, store?: StoreName): Promise<StoredCredential> {
    if (!parseReference(`file:${name}`)) {
      const hint = 'Use up to 128 letters, digits, dots, dashes and underscores.'
      throw new HutchError('invalid_argument', 'That is not a name for a credential.', hint)
    }
    const chosen = store ?? STORE_NAMES.find((one) => this.find(`${one}:${name}`))
    const put = async (into: StoreName): Promise<string> => {
      await this.#stores[into].write(name, value).catch(failed(`${name} cannot be stored`))
      this.db.run('INSERT OR REPLACE INTO credentials VALUES (?, ?)', `${into}:${name}`, new Date().toISOString())
      return `${into}:${name}`
    }
    const reference = await (chosen ? put(chosen) : put('keystore').catch(() => put('file')))
    const warning = `${chosen ? 'It' : 'No keystore answers, so it'} is kept unencrypted in ${this.#filePath}, which only you may read.`
    return { reference, ...(reference.startsWith('file:') && { warning }) }
  }

  /** Nothing if there was none. One whose store does not answer is forgotten all the same, with a warning. */
  async remove(reference: string): Promise<StoredCredential | undefined> {
    const found = this.find(reference)
    const { source, name = '' } = parseReference(found ?? '') ?? {}
    const store = STORE_NAMES.find((one) => one === source)
    if (!found || !store) return undefined
    const warning = await this.#stores[store].remove(name).then(
      () => undefined,
      (error) => `${found} is forgotten, but its value is still there: ${reasonOf(error)}.`,
    )
    this.db.run('DELETE FROM credentials WHERE reference = ?', found)
    return { reference: found, warning }
  }

  /** Offline, only a Vault on this machine is asked. The clouds' own ways to log in cannot be held to that. */
  #fetchFor(source: SourceName | undefined): Fetch {
    if (this.config().connectivity !== 'offline') return this.fetch
    const offline = new HutchError(
      'credential_error',
      `Connectivity is offline, so ${source} is not asked.`,
      'Store the value with "hutch creds set".',
    )
    if (source === 'aws' || source === 'azure') throw offline
    return (url, init) =>
      isLoopbackHost(canonicalHost(new URL(`${url}`).hostname) ?? '') ? this.fetch(url, init) : Promise.reject(offline)
  }
}

const failed =
  (what: string) =>
  (thrown: unknown): Promise<never> => {
    const hint = thrown instanceof HutchError ? thrown.hint : 'Check its address, and your network.'
    return Promise.reject(new HutchError('credential_error', inline(`${what}: ${reasonOf(thrown)}.`), hint))
  }
