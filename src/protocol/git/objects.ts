// git's objects, as gitformat-pack and git-cat-file describe them. Ids are in hex.
import { createHash } from 'node:crypto'
import type { OBJECT_FORMATS, OBJECT_TYPES } from './names.js'

export type ObjectFormat = (typeof OBJECT_FORMATS)[number]

export type ObjectType = (typeof OBJECT_TYPES)[number]

export const TREE_MODE = '40000'
export const SUBMODULE_MODE = '160000'

/** Who Hutch's own commits are by, and the guest's unless it says otherwise. */
export const AGENT = { name: 'Hutch agent', email: 'agent@hutch.invalid' }

export function objectId(format: ObjectFormat, type: ObjectType, content: Buffer): string {
  return createHash(format).update(`${type} ${content.length}\0`).update(content).digest('hex')
}

export interface TreeEntry {
  mode: string
  /** Bytes, since git asks for no encoding. */
  name: Buffer
  id: string
}

export function parseTree(format: ObjectFormat, content: Buffer): TreeEntry[] {
  const idBytes = format === 'sha1' ? 20 : 32
  const entries: TreeEntry[] = []
  for (let at = 0; at < content.length; ) {
    const [space, nul] = [content.indexOf(32, at), content.indexOf(0, at)]
    if (space < 0 || nul < space) throw new Error('a tree is damaged')
    const mode = content.toString('latin1', at, space).replace(/^0+/, '')
    at = nul + 1 + idBytes
    entries.push({ mode, name: content.subarray(space + 1, nul), id: content.toString('hex', nul + 1, at) })
  }
  return entries
}

export function encodeTree(entries: TreeEntry[]): Buffer {
  // In Latin-1, strings compare as their bytes do. A folder sorts as if its name ended in a slash.
  const records = entries.map(({ mode, name, id }) => {
    const text = name.toString('latin1')
    const record = `${mode} ${text}\0${Buffer.from(id, 'hex').toString('latin1')}`
    return { key: mode === TREE_MODE ? `${text}/` : text, record }
  })
  records.sort((a, b) => (a.key < b.key ? -1 : 1))
  return Buffer.from(records.map(({ record }) => record).join(''), 'latin1')
}

export interface Commit {
  tree: string
  parents: string[]
  /** The lines `author`, `committer` and `encoding`, in Latin-1. Others are signatures, which no copy would satisfy. */
  headers: string[]
  message: Buffer
}

export function parseCommit(content: Buffer): Commit {
  const gap = content.indexOf('\n\n')
  const end = gap < 0 ? content.length : gap
  const lines = content.toString('latin1', 0, end).split('\n')
  const values = (name: string): string[] =>
    lines.flatMap((line) => (line.startsWith(`${name} `) ? line.slice(name.length + 1) : []))
  return {
    tree: values('tree')[0] ?? '',
    parents: values('parent'),
    headers: lines.filter((line) => /^(author|committer|encoding) /.test(line)),
    message: content.subarray(end + 2),
  }
}

export function encodeCommit({ tree, parents, headers, message }: Commit): Buffer {
  const lines = [`tree ${tree}`, ...parents.map((parent) => `parent ${parent}`), ...headers]
  return Buffer.concat([Buffer.from(`${lines.join('\n')}\n\n`, 'latin1'), message])
}

/** A commit of Hutch's own. `time` is in seconds. */
export function ownCommit(tree: string, parents: string[], subject: string, time: number): Buffer {
  const headers = ['author', 'committer'].map((role) => `${role} ${AGENT.name} <${AGENT.email}> ${time} +0000`)
  return encodeCommit({ tree, parents, headers, message: Buffer.from(`${subject}\n`) })
}
