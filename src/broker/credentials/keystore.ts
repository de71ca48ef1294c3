import type { AsyncEntry } from '@napi-rs/keyring'
import { deadline, until } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { type CredentialStore, sourceError } from './source.js'

/** A locked keystore asks for its password on the screen, where there may be nobody. */
const PATIENCE_MS = 30_000

const HINT =
  'Unlock it. If it was started after the daemon, run "hutch stop". Or use "hutch creds set NAME --store file".'

/** The Secret Service on Linux, and the Keychain on macOS. Each home has entries of its own. */
export function keystore(home: string): CredentialStore {
  async function withEntry<T>(name: string, work: (entry: AsyncEntry) => Promise<T>): Promise<T> {
    using limit = deadline(PATIENCE_MS, new HutchError('timeout', 'no answer', HINT))
    try {
      const { AsyncEntry } = await import('@napi-rs/keyring')
      // Left to itself, the library would fall back to the kernel's keyring, which a reboot empties.
      const entry = new AsyncEntry('hutch', `${name} in ${home}`, { linux: { store: 'secret-service' } })
      return await until(work(entry), limit.signal)
    } catch (error) {
      throw sourceError(`the keystore cannot be used (${HutchError.from(error).message.split('\n')[0]})`, HINT)
    }
  }
  return {
    read: async (name) => (await withEntry(name, (entry) => entry.getPassword())) ?? undefined,
    write: (name, value) => withEntry(name, (entry) => entry.setPassword(value)),
    remove: async (name) => void (await withEntry(name, (entry) => entry.deleteCredential())),
  }
}
