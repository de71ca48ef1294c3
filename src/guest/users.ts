import type { UserName } from '../protocol/schemas.js'
import { USER_HOME, USER_ID } from '../protocol/workspace.js'
import { setFileIdentity } from './linux.js'

export interface Account {
  name: UserName
  uid: number
  gid: number
  home: string
}

export const ACCOUNTS = {
  user: { name: 'user', uid: USER_ID, gid: USER_ID, home: USER_HOME },
  root: { name: 'root', uid: 0, gid: 0, home: '/root' },
} as const satisfies Record<UserName, Account>

export const accountOf = (name: UserName = 'user'): Account => ACCOUNTS[name]

/** Root, unless the sandbox has only one id, which is then that of `user`. */
const AGENT_ID = process.getuid?.() ?? 0

/**
 * Runs synchronous file operations with the rights of `user`, so that no path or symlink can borrow the agent's.
 * `work` must not be async: what ran after its first await would run as root.
 */
export function asUser<T>(user: UserName | undefined, work: () => T extends Promise<unknown> ? never : T): T {
  const { uid, gid } = accountOf(user)
  setFileIdentity(uid, gid)
  try {
    return work()
  } finally {
    setFileIdentity(AGENT_ID, AGENT_ID)
  }
}
