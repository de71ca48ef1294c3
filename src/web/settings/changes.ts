import type { StoredCredential } from '../../protocol/settings-api.js'
import { call, path } from '../api/client.js'
import { toast } from '../ui/toasts.js'

/** All of them, or none. Each is the parts of its key, and a value or null. */
export const changeConfig = (...changes: [key: string[], value: unknown][]): Promise<void> =>
  call('POST', '/settings', {
    json: changes.map(([key, value]) => ({ key, yaml: value === null ? null : JSON.stringify(value) })),
  })

/** Returns the reference to it. No route gives the value back. */
export async function storeSecret(name: string, value: string): Promise<string> {
  const { reference, warning } = await call<StoredCredential>('PUT', path`/credentials/${name}`, { json: { value } })
  if (warning) toast(warning)
  return reference
}
