import { resolve } from 'node:path'
import { USER_HOME } from '../protocol/workspace.js'

/** Where the read-only runtime is found once the sandbox's own disk is the root. */
export const RUNTIME = '/run/hutch'

/** What every command, file operation and context starts from. The host sets it when the machine starts or resumes. */
export const defaults = {
  identity: '',
  cwd: '/',
  envs: {} as Record<string, string>,
  /** The variables of its network, which `envs` overrides. */
  network: {} as Record<string, string>,
}

export const defaultVariables = (): Record<string, string> => ({ ...defaults.network, ...defaults.envs })

/** `~` is the home of `user`. A folder of that name would only invite `rm -r ~`. */
export const absolute = (path: string): string => resolve(defaults.cwd, path.replace(/^~(?=\/|$)/, USER_HOME))
