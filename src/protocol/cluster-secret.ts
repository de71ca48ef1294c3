import { HutchError } from './errors.js'
import type { Environment } from './home.js'

export function clusterSecret(env: Environment): string {
  const secret = env.HUTCH_CLUSTER_SECRET?.trim() ?? ''
  if (/^[\x21-\x7e]{32,}$/.test(secret)) return secret
  const hint = 'Give every worker and gateway the same one, from "openssl rand -hex 32".'
  throw new HutchError('invalid_config', 'HUTCH_CLUSTER_SECRET must have 32 characters at least, and no space.', hint)
}
