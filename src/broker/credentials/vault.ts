import { type CredentialSource, jsonOf, sourceError, splitField, textAt, valueAt } from './source.js'

/** HashiCorp Vault's KV engine, version 2: `MOUNT/PATH#FIELD`. A secret with one field needs none named. */
export const vault: CredentialSource = {
  async read(name, { settings: { vault: settings }, variables, fetch, read, signal }) {
    // A stored token goes only to a stored address.
    const address = settings.address ?? (settings.token ? undefined : variables.VAULT_ADDR)
    const token = settings.token ? await read(settings.token) : variables.VAULT_TOKEN?.trim()
    const namespace = settings.namespace ?? variables.VAULT_NAMESPACE
    if (!address || !token) {
      const hint = 'Set VAULT_ADDR and VAULT_TOKEN, or credentials.vault.address and .token in config.yaml.'
      throw sourceError(`no ${address ? 'token' : 'address'} of Vault is known`, hint)
    }

    const [path, field] = splitField(name)
    const [mount, ...rest] = path.split('/').map(encodeURIComponent)
    const headers = { 'x-vault-token': token, ...(namespace && { 'x-vault-namespace': namespace }) }
    const response = await fetch(`${address.replace(/\/+$/, '')}/v1/${mount}/data/${rest.join('/')}`, {
      headers,
      signal,
    })
    const fields = valueAt(await jsonOf(response), 'data', 'data')
    if (response.status === 404) return undefined
    if (!response.ok || !fields) {
      throw sourceError(
        `Vault answered ${response.status}`,
        'Check the token and its policy, and that Vault is unsealed.',
      )
    }
    const [only = '', ...others] = Object.keys(fields)
    if (field === undefined && others.length > 0) {
      throw sourceError(
        'it has several fields',
        `Add one of them: ${[only, ...others].map((key) => `#${key}`).join(', ')}.`,
      )
    }
    return textAt(fields, field ?? only)
  },
}
