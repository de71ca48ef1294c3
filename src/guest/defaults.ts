import { resolve } from 'node:path'
import { USER_HOME } from '../protocol/workspace.js'

/** What every command, file operation and context starts from. The host sets it when the machine starts or resumes. */
export const defaults = {
  identity: '',
  cwd: '/',
  user: 'user',
  /** That user's. */
  home: USER_HOME,
  envs: {} as Record<string, string>,
  /** The variables of its network, which `envs` overrides. */
  network: {} as Record<string, string>,
}

export const defaultVariables = (): Record<string, string> => ({ ...defaults.network, ...defaults.envs })

/** `~` is the home of the sandbox's user. A folder of that name would only invite `rm -r ~`. */
export const absolute = (path: string): string =>
  resolve(
    defaults.cwd,
    path.replace(/^~(?=\/|$)/, () => defaults.home),
  )
