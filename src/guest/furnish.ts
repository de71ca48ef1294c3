import { chmodSync, chownSync, existsSync, mkdirSync, statSync } from 'node:fs'
import { KEPT_RUN, WORKSPACE } from '../protocol/workspace.js'
import { defaults } from './defaults.js'
import { busybox } from './processes/programs.js'
import { runProcess } from './processes/run.js'
import { ACCOUNTS } from './users.js'

/** Gives a machine that has just booted what its template need not have. */
export async function furnish(): Promise<void> {
  const { uid, gid } = ACCOUNTS.user
  const isNew = mkdirSync(defaults.cwd, { recursive: true })
  // A template may have made a session's folder as root.
  if (isNew || (defaults.cwd === WORKSPACE && statSync(WORKSPACE).uid !== uid)) chownSync(defaults.cwd, uid, gid)
  if (mkdirSync('/tmp', { recursive: true })) chmodSync('/tmp', 0o1777)
  if (existsSync(KEPT_RUN)) {
    await runProcess(busybox('cp', '-a', `${KEPT_RUN}/.`, '/run'), { user: 'root', cwd: '/', timeoutMs: 60_000 })
  }
}
