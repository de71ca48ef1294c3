import { existsSync } from 'node:fs'
import type { Environment } from '../../protocol/home.js'
import type { Init } from './init.js'
import { launchd } from './launchd.js'
import { systemd } from './systemd.js'

export const initOf = (env: Environment): Init => (process.platform === 'darwin' ? launchd(env) : systemd(env))

/** Whether this home's daemon is a service, and that has been told to start. */
export async function startService(env: Environment): Promise<boolean> {
  const init = initOf(env)
  if (!existsSync(init.pathOf('daemon'))) return false
  return init.start('daemon').then(
    () => true,
    () => false,
  )
}
