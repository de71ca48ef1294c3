import type { Broker } from '../../broker/broker.js'
import { Mask } from '../../broker/mask.js'
import { HutchError } from '../../protocol/errors.js'
import type { GhostSettings } from '../../protocol/ghosts/settings.js'
import { destinationOf, isLoopbackHost } from '../../protocol/hosts.js'
import type { Variables } from '../../protocol/network-api.js'
import type { Vault } from './vault.js'

type Remote = NonNullable<GhostSettings['remote']>

/** What git and ssh need of the daemon's environment in order to get out. */
const PASSED = /^(HOME|SSH_AUTH_SOCK|(https?|all|no)_proxy)$/i

/** Never by force. The token is in no argument, no file and no error, and follows no redirect. */
export async function push(
  vault: Vault,
  commit: string,
  remote: Remote,
  broker: Broker,
  variables: Variables,
): Promise<void> {
  const { url, username = 'x-access-token', branch = 'main' } = remote
  const isHttp = /^https?:/.test(url) && URL.canParse(url)
  const isHere = /^(\/|file:)/.test(url) || (isHttp && isLoopbackHost(destinationOf(new URL(url))?.host ?? ''))
  if (broker.config().connectivity === 'offline' && !isHere) {
    const hint = 'Run "hutch config set connectivity direct".'
    throw new HutchError('permission_denied', 'The vault is committed, but connectivity is offline.', hint)
  }
  const token = isHttp && remote.token ? await broker.credentials.read(remote.token, variables) : ''
  const login = Buffer.from(`${username}:${token}`).toString('base64')
  const settings = {
    'http.followRedirects': 'false',
    ...(token && { 'http.extraHeader': `Authorization: Basic ${login}` }),
  }
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED.test(name))),
    GIT_SSL_CAINFO: process.env.SSL_CERT_FILE ?? process.env.CURL_CA_BUNDLE,
    GIT_SSH_COMMAND: 'ssh -o BatchMode=yes',
  }
  await vault
    .git(['push', '--quiet', '--', url, `${commit}:refs/heads/${branch}`], { settings, env })
    .catch((error) => {
      const complaint = new Mask(token ? [token, login] : []).text(HutchError.from(error).message)
      throw new HutchError(
        'connection_refused',
        `The vault is committed, but was not pushed to ${url}. ${complaint}`,
        `Check the remote and its token. If it has commits of its own, run "git pull ${url} ${branch}" in ${vault.folder}.`,
      )
    })
}
