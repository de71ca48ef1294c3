// The certificate authorities that this host trusts beyond the public ones, such as that of a company's proxy.
import { readdirSync, readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { rootCertificates } from 'node:tls'
import type { Environment } from '../../protocol/home.js'

const FILE_VARIABLES = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'CURL_CA_BUNDLE', 'REQUESTS_CA_BUNDLE']

/** Where an administrator adds them on Debian and on Red Hat. */
const LOCAL_FOLDERS = ['/usr/local/share/ca-certificates', '/etc/pki/ca-trust/source/anchors']

/** A guest is told them in one message. */
const MAX_EXTRAS = 256

const bodyOf = (pem: string): string => pem.replace(/\s/g, '')

/** In PEM. Only certificates are taken, whatever else the files hold. */
export function extraAuthorities(env: Environment): string[] {
  const folders = [...LOCAL_FOLDERS, ...(env.SSL_CERT_DIR?.split(delimiter) ?? [])]
  const files = [
    ...FILE_VARIABLES.flatMap((name) => env[name] ?? []),
    ...folders.flatMap((folder) => orNone(() => readdirSync(folder)).map((name) => join(folder, name))),
  ]
  const certificatesIn = (path: string): string[] =>
    readFileSync(path, 'latin1').match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []
  const found = new Map(files.flatMap((path) => orNone(() => certificatesIn(path))).map((pem) => [bodyOf(pem), pem]))
  for (const pem of rootCertificates) found.delete(bodyOf(pem))
  return [...found.values()].slice(0, MAX_EXTRAS)
}

function orNone(read: () => string[]): string[] {
  try {
    return read()
  } catch {
    return []
  }
}
