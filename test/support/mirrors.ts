import { execFileSync } from 'node:child_process'

/** The variables with which a daemon reaches the package mirrors that this host uses. */
export const MIRRORS = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => /_proxy$|^NODE_EXTRA_CA_CERTS$|^SSL_CERT_/i.test(name)),
  ),
  npm_config_registry: execFileSync('npm', ['config', 'get', 'registry'], { encoding: 'utf8' }).trim(),
}
