import { USER_ID } from '../protocol/workspace.js'
import { setFileIdentity } from './linux.js'

export interface Account {
  name: string
  uid: number
  gid: number
  home: string
}

export const ACCOUNTS = {
  user: { name: 'user', uid: USER_ID, gid: USER_ID, home: '/home/user' },
  root: { name: 'root', uid: 0, gid: 0, home: '/root' },
} as const satisfies Record<string, Account>

/**
 * Runs synchronous file operations with the rights of `user`, so that no path or symlink can borrow the agent's.
 * `work` must not be async: what ran after its first await would run as root.
 */
export function asUser<T>(work: () => T extends Promise<unknown> ? never : T): T {
  setFileIdentity(ACCOUNTS.user.uid, ACCOUNTS.user.gid)
  try {
    return work()
  } finally {
    setFileIdentity(0, 0)
  }
}
