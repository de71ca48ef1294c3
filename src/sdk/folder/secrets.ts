// Which files are likely to be secrets. It errs towards leaving a file out, since the owner is told and can include it.

const NAMES = [
  /(^|\/)(\.env([.-].+)?|.+\.env|\.envrc|\.dev\.vars)$/,
  /(^|\/)(id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[._]netrc|\.git-credentials|\.pgpass|\.pypirc|\.vault-token)$/,
  /(^|\/)(\.aws\/credentials|\.docker\/config\.json|\.kube\/config|\.(ssh|gnupg)\/.+)$/,
  /\.(p12|pfx|jks|keystore|ppk|kdbx|tfstate(\.backup)?)$/,
]

/** `.env.example` and its like hold no values. */
const HARMLESS = /[.-](example|sample|template|dist|defaults|schema)(\.\w+)?$|(^|\/)(example|sample|template)\.env$/

/** A PEM header with a key's body under it, as it stands in a file of its own or inside a JSON or YAML string. */
const PRIVATE_KEY =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])+(?:[A-Za-z0-9+/]{40}|Proc-Type:|Version:|Comment:)/

/** A login in a package manager's settings, unless it only refers to a variable. */
const REGISTRY_LOGIN = /(_authToken|_auth|_password|npmAuthToken)\s*[=:]\s*["']?[^\s"'$]/

export function isSecretName(path: string): boolean {
  const name = path.toLowerCase()
  return NAMES.some((pattern) => pattern.test(name)) && !HARMLESS.test(name)
}

export function holdsSecret(path: string, bytes: Buffer): boolean {
  if (/(^|\/)\.(npmrc|yarnrc(\.yml)?)$/i.test(path)) return REGISTRY_LOGIN.test(bytes.toString('latin1'))
  return bytes.includes('PRIVATE KEY') && PRIVATE_KEY.test(bytes.toString('latin1'))
}
