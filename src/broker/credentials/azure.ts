// Azure's own libraries need Node 22, and reading a secret is two requests.
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { type Context, type CredentialSource, jsonOf, pickField, sourceError, splitField, textAt } from './source.js'

const LOGIN_HINT =
  'Run "az login", or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or credentials.azure in config.yaml.'

/** Azure Key Vault: `VAULT/SECRET`, or `SECRET` in the vault of the settings, and `#FIELD` for one that is JSON. */
export const azure: CredentialSource = {
  async read(name, context) {
    const { settings, fetch, signal } = context
    const [path, field] = splitField(name)
    const [secret, vault] = path.split('/').reverse()
    const address = vault ? `https://${vault}.vault.azure.net` : settings.azure.vaultUrl
    if (!address) throw sourceError('it names no vault', 'Write azure:VAULT/SECRET, or set credentials.azure.vaultUrl.')

    // Each of Azure's clouds has its own domain for vaults, which is also what a token is for.
    const [, domain = 'vault.azure.net'] = /\.(vault\..+)$/.exec(new URL(address).hostname) ?? []
    const headers = { authorization: `Bearer ${await tokenFor(`https://${domain}`, context)}` }
    const response = await fetch(new URL(`/secrets/${secret}?api-version=7.4`, address), { headers, signal })
    const body = await jsonOf(response)
    if (response.status === 404) return undefined
    if (response.ok) return pickField(textAt(body, 'value'), field)
    const reason = `${response.status} ${textAt(body, 'error', 'code') ?? ''}`.trim()
    throw sourceError(`Key Vault answered ${reason}`, 'Check that the login may get secrets from that vault.')
  },
}

async function tokenFor(
  resource: string,
  { settings: { azure: settings }, variables, fetch, read, signal }: Context,
): Promise<string> {
  const secret = settings.clientSecret ? await read(settings.clientSecret) : variables.AZURE_CLIENT_SECRET
  if (!secret) return tokenFromCli(resource, signal)
  const tenant = settings.tenantId ?? variables.AZURE_TENANT_ID
  const client = settings.clientId ?? variables.AZURE_CLIENT_ID
  if (!tenant || !client) throw sourceError(`no ${tenant ? 'client' : 'tenant'} of Azure is known`, LOGIN_HINT)
  // A stored secret goes only to a stored address.
  const authority = settings.authorityHost ?? (settings.clientSecret ? undefined : variables.AZURE_AUTHORITY_HOST)
  const origin = (authority ?? 'login.microsoftonline.com').replace(/^(?!https?:)/, 'https://')
  const form = {
    grant_type: 'client_credentials',
    client_id: client,
    client_secret: secret,
    scope: `${resource}/.default`,
  }
  const response = await fetch(new URL(`/${encodeURIComponent(tenant)}/oauth2/v2.0/token`, origin), {
    method: 'POST',
    body: new URLSearchParams(form),
    signal,
  })
  const body = await jsonOf(response)
  const token = textAt(body, 'access_token')
  if (token) return token
  throw sourceError(`Azure refused the login (${textAt(body, 'error') ?? response.status})`, LOGIN_HINT)
}

async function tokenFromCli(resource: string, signal: AbortSignal): Promise<string> {
  const args = ['account', 'get-access-token', '--resource', resource, '--query', 'accessToken', '--output', 'tsv']
  return promisify(execFile)('az', args, { signal }).then(
    ({ stdout }) => stdout.trim(),
    () => Promise.reject(sourceError('there is no login for Azure', LOGIN_HINT)),
  )
}
