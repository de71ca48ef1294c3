import { Readable } from 'node:stream'
import type { SecretsManagerClientConfig } from '@aws-sdk/client-secrets-manager'
import { reasonOf, rootCode } from '../outbound/causes.js'
import { type Context, type CredentialSource, pickField, sourceError, splitField } from './source.js'

/** AWS Secrets Manager: a secret's name or ARN, and `#FIELD` for one that is JSON. */
export const aws: CredentialSource = {
  async read(name, context) {
    const { GetSecretValueCommand, SecretsManagerClient } = await import('@aws-sdk/client-secrets-manager')
    const [id, field] = splitField(name)
    const client = new SecretsManagerClient(optionsFor(id, context))
    try {
      const secret = await client.send(new GetSecretValueCommand({ SecretId: id }), { abortSignal: context.signal })
      return pickField(
        secret.SecretString ?? (secret.SecretBinary && Buffer.from(secret.SecretBinary).toString()),
        field,
      )
    } catch (error) {
      if (!(error instanceof Error) || error.name === 'HutchError') throw error
      if (error.name === 'ResourceNotFoundException') return undefined
      const reason = rootCode(error) ?? `${error.name}: ${reasonOf(error)}`.replace(/\.$/, '')
      throw sourceError(`AWS failed with ${reason}`, 'Check the region, the login and its right to GetSecretValue.')
    } finally {
      client.destroy()
    }
  },
}

/** Without keys from the client, the SDK looks for the daemon's user's own: a profile, SSO, or a role. */
function optionsFor(
  id: string,
  { settings: { aws: settings }, variables, fetch, signal }: Context,
): SecretsManagerClientConfig {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = variables
  const hasKeys = accessKeyId && secretAccessKey && !settings.profile
  const [, regionOfArn] = /^arn:[^:]*:secretsmanager:([^:]+):/.exec(id) ?? []
  return {
    region: regionOfArn ?? settings.region ?? variables.AWS_REGION ?? variables.AWS_DEFAULT_REGION,
    endpoint: settings.endpoint ?? variables.AWS_ENDPOINT_URL_SECRETS_MANAGER ?? variables.AWS_ENDPOINT_URL,
    profile: settings.profile ?? variables.AWS_PROFILE,
    credentials: hasKeys ? { accessKeyId, secretAccessKey, sessionToken: variables.AWS_SESSION_TOKEN } : undefined,
    // Its own handler knows neither the host's proxy nor its authorities.
    requestHandler: {
      async handle({ protocol, hostname, port, path, query, method, headers, body }: SignedRequest) {
        const search = `${new URLSearchParams(query)}`
        const url = `${protocol}//${hostname}${port ? `:${port}` : ''}${path}${search && `?${search}`}`
        const response = await fetch(url, { method, headers, body, signal })
        const bytes = Readable.from([Buffer.from(await response.arrayBuffer())])
        return { response: { statusCode: response.status, headers: Object.fromEntries(response.headers), body: bytes } }
      },
    },
  }
}

interface SignedRequest extends Pick<URL, 'protocol' | 'hostname'> {
  port?: number
  path: string
  query?: Record<string, string>
  method: string
  headers: Record<string, string>
  body?: string
}
