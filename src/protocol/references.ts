// A reference says where a credential is kept: `source:name`. Settings hold references, and never values.

/** For each source, the form of a name in it, and the client's variables that open it. */
const SOURCES = {
  env: { name: /^[A-Za-z_]\w*$/, variables: [] },
  keystore: { name: /^\w[\w.-]{0,127}$/, variables: [] },
  file: { name: /^\w[\w.-]{0,127}$/, variables: [] },
  vault: { name: /^[^\s/#]+\/[^#]+(#.+)?$/, variables: ['VAULT_ADDR', 'VAULT_TOKEN', 'VAULT_NAMESPACE'] },
  aws: {
    name: /^[\w/+=.@:-]+(#.+)?$/,
    variables: [
      ...['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN', 'AWS_PROFILE'],
      ...['AWS_REGION', 'AWS_DEFAULT_REGION', 'AWS_ENDPOINT_URL', 'AWS_ENDPOINT_URL_SECRETS_MANAGER'],
    ],
  },
  azure: {
    name: /^([a-zA-Z\d-]+\/)?[a-zA-Z\d-]+(#.+)?$/,
    variables: ['AZURE_TENANT_ID', 'AZURE_CLIENT_ID', 'AZURE_CLIENT_SECRET', 'AZURE_AUTHORITY_HOST'],
  },
} satisfies Record<string, { name: RegExp; variables: string[] }>

export type SourceName = keyof typeof SOURCES

/** The sources that Hutch writes to as well. */
export const STORE_NAMES = ['keystore', 'file'] as const
export type StoreName = (typeof STORE_NAMES)[number]

export function parseReference(reference: string): { source: SourceName; name: string } | undefined {
  const [, source = '', name = ''] = /^([a-z]+):(.+)$/.exec(reference) ?? []
  const isKnown = (word: string): word is SourceName => Object.hasOwn(SOURCES, word)
  return isKnown(source) && SOURCES[source].name.test(name) ? { source, name } : undefined
}

/** Which of a client's variables are needed to follow a reference. */
export function variablesFor(reference: string): string[] {
  const parsed = parseReference(reference)
  return parsed ? (parsed.source === 'env' ? [parsed.name] : SOURCES[parsed.source].variables) : []
}
