// Whose files E2B means, and where.
import { USER_HOME } from '../../../protocol/workspace.js'

/** Without a user, it is that of the sandbox. */
export const homeOf = (user: string | undefined): string =>
  user === undefined ? '~' : user === 'root' ? '/root' : user === 'user' ? USER_HOME : `/home/${user.split(':')[0]}`

/** To E2B, a relative path starts at its user's home, and an empty one is the working folder. */
export function resolvePath(path: string, user: string | undefined): string {
  if (path === '') return '.'
  return path.startsWith('/') ? path : `${homeOf(user)}/${path.replace(/^~(\/|$)/, '')}`
}
