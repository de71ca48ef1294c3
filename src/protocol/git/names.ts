// What the schemas need of git, with nothing of Node's.

export const OBJECT_FORMATS = ['sha1', 'sha256'] as const

/** In the order of their numbers in a pack. */
export const OBJECT_TYPES = ['commit', 'tree', 'blob'] as const

export const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/

/** A branch's name that is valid to git and to any file system. git allows more. */
export const isPlainBranch = (name: string): boolean =>
  name.length <= 200 &&
  name !== 'HEAD' &&
  name.split('/').every((part) => /^\w[\w+-]*(\.(?!lock$)[\w+-]+)*$/.test(part))
