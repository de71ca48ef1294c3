import { resolve } from 'node:path'

/** Where the read-only runtime is found once the sandbox's own disk is the root. */
export const RUNTIME = '/run/hutch'

/** What every command, file operation and context starts from. The host sets it when the machine starts. */
export const defaults = { cwd: '/', envs: {} as Record<string, string> }

export const absolute = (path: string): string => resolve(defaults.cwd, path)
