import { execFile } from 'node:child_process'
import { promisify } from 'node:util'

/** Under a git hook these would point every call at the hook's own repository. */
const POINTERS = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/

/** The stdout of the host's git, which is kept from running any program that a repository's settings name. */
export async function git(cwd: string, ...args: string[]): Promise<string> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !POINTERS.test(name)))
  const guarded = ['-c', 'core.fsmonitor=false', '-c', 'safe.bareRepository=explicit', ...args]
  return (await promisify(execFile)('git', guarded, { cwd, env, maxBuffer: 512 * 1024 * 1024 })).stdout
}
