import { existsSync, readFileSync } from 'node:fs'
import { HutchError } from '../protocol/errors.js'
import type { UserName } from '../protocol/schemas.js'
import { USER_HOME, USER_ID } from '../protocol/workspace.js'
import { defaults } from './defaults.js'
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

/** `user` and `root` need no entry in /etc/passwd, and no entry changes them. Nor does a bare id need one. */
export function accountOf(name: UserName = defaults.user): Account {
  if (name === 'root' || name === 'user') return ACCOUNTS[name]
  const [user = '', group] = name.split(':')
  const row = rowOf('/etc/passwd', user)
  const uid = idOf(row, user, 'user')
  const gid = group === undefined ? Number(row?.[3] ?? 0) : idOf(rowOf('/etc/group', group), group, 'group')
  return { name: row?.[0] ?? user, uid, gid, home: row?.[5] || '/' }
}

/** The groups that list the user as a member. As in Docker, one that is named with a group has only that. */
export function groupsOf(user: UserName = defaults.user): number[] {
  if (AGENT_ID !== 0 || (user.includes(':') && user !== 'user:user')) return []
  const { name } = accountOf(user)
  // Few have members, and this is on the path of every command.
  const rows = (textOf('/etc/group').match(/:\d{1,9}:.+/g) ?? []).map((row) => row.split(/[:,]/))
  return rows.flatMap(([, id, ...members]) => (members.includes(name) ? [Number(id)] : []))
}

/** Gives the name of each id of a user or a group, or else the id itself. */
export function namesIn(path: '/etc/passwd' | '/etc/group'): (id: number) => string {
  const rows = rowsOf(path)
  return (id) => rows.find((row) => row[2] === `${id}`)?.[0]?.slice(0, 256) ?? `${id}`
}

const textOf = (path: string): string => (existsSync(path) ? readFileSync(path, 'utf8') : '')

const rowsOf = (path: string): string[][] =>
  textOf(path)
    .split('\n')
    .map((line) => line.split(':'))

/** By name, or else by id. */
function rowOf(path: string, key: string): string[] | undefined {
  const rows = rowsOf(path)
  return rows.find(([name]) => name === key) ?? rows.find(([, , id]) => id === key)
}

function idOf(row: string[] | undefined, key: string, kind: string): number {
  const id = row?.[2] ?? key
  if (/^\d{1,9}$/.test(id)) return Number(id)
  throw new HutchError(
    'invalid_argument',
    `The sandbox has no ${kind} "${key}".`,
    `Check the name, or add the ${kind}.`,
  )
}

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
