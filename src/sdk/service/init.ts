// What keeps a user's programs running: systemd or launchd.
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import { type Environment, homeFolder } from '../../protocol/home.js'

export const ROLES = ['daemon', 'bot'] as const
export type Role = (typeof ROLES)[number]

export interface Program {
  role: Role
  argv: string[]
  variables: Record<string, string>
}

export interface Standing {
  /** In the init system's own words. */
  state: string
  pid: number | null
  /** Whether it starts by itself. */
  enabled: boolean
}

export interface Init {
  readonly name: 'systemd' | 'launchd'
  /** Whether it runs only during a login, when the keystore is open. */
  readonly needsLogin: boolean
  pathOf(role: Role): string
  /** The command that shows its log. */
  logOf(role: Role): string
  render(program: Program): string
  /** Throws if it cannot be reached. */
  check(): Promise<void>
  /** Reads the file, and starts it now and from now on. */
  enable(role: Role): Promise<void>
  start(role: Role): Promise<void>
  /** Stops it and deletes its file. */
  remove(role: Role): Promise<void>
  standing(role: Role): Promise<Standing>
  /** Has the user's programs outlast a logout, if that can be done. */
  linger(): Promise<void>
  /** What a logout does to them, unless that is nothing. */
  logoutWarning(): Promise<string | undefined>
}

/** How long the daemon gets to stop its machines. */
export const STOP_SECONDS = 120

/** Each home has names of its own, and the usual one has the short ones. */
export function nameOf(role: Role, env: Environment): string {
  const home = homeFolder(env)
  if (home === homeFolder({ HOME: env.HOME })) return `hutch-${role}`
  return `hutch-${role}-${createHash('sha256').update(home).digest('hex').slice(0, 8)}`
}

/** The program's stdout. */
export function run(env: Environment, program: string, ...args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { env, timeout: (STOP_SECONDS + 30) * 1000 }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout)
      const why = errnoOf(error) === 'ENOENT' ? 'there is no such program' : stderr.trim() || `exit code ${error.code}`
      reject(new HutchError('io_error', `"${program} ${args.join(' ')}" failed: ${why}`, 'Mend that, and try again.'))
    })
  })
}
