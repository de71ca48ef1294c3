// The host's git, which is kept from running any program that a repository's settings name, and from fetching.
import { type ChildProcessWithoutNullStreams, execFile, spawn } from 'node:child_process'
import { promisify } from 'node:util'
import { HutchError } from '../../protocol/errors.js'

/** Under a git hook these would point every call at the hook's own repository. */
const POINTERS = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|QUARANTINE_PATH)$/

const SETTINGS = ['core.fsmonitor=false', 'core.hooksPath=/dev/null', 'safe.bareRepository=explicit']
const GUARDS = ['--no-replace-objects', ...SETTINGS.flatMap((setting) => ['-c', setting])]

/** A partial clone fetches what it lacks. A git that is too old to be told not to is allowed no protocol. */
const OFFLINE = { GIT_NO_LAZY_FETCH: '1', GIT_ALLOW_PROTOCOL: '' }

function environment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !POINTERS.test(name))
  // Flushing, so that a listing that is cut short has given what it had.
  return { ...Object.fromEntries(inherited), ...OFFLINE, GIT_FLUSH: '1' }
}

/** Its stdout. */
export const git = (cwd: string, ...args: string[]): Promise<string> => runGit(cwd, args, {})

export async function runGit(
  cwd: string,
  args: string[],
  { input, timeoutMs = 0 }: { input?: Buffer; timeoutMs?: number },
): Promise<string> {
  const options = { cwd, env: environment(), maxBuffer: 512 * 1024 * 1024, timeout: timeoutMs }
  const run = promisify(execFile)('git', [...GUARDS, ...args], options)
  // If it stops reading, its exit says why.
  run.child.stdin?.on('error', () => {}).end(input)
  return (await run).stdout
}

export const startGit = (cwd: string, ...args: string[]): ChildProcessWithoutNullStreams =>
  spawn('git', [...GUARDS, ...args], { cwd, env: environment() })

/** What git said when it failed. */
export const complaintOf = (error: unknown): string =>
  (error as { stderr?: string }).stderr?.trim() || HutchError.from(error).message
