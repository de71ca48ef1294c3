// What is known of a file beyond its entry: the names of its owners, its extended attributes, and where it leads.
import { realpathSync, statSync } from 'node:fs'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import type { AtPath, FileDetails } from '../../protocol/file-schemas.js'
import { attributeNames, readAttribute, removeAttribute, writeAttribute } from '../linux.js'
import { asUser, namesIn } from '../users.js'
import { entryOf, listFolder, statEntry } from './entries.js'

const NAMESPACE = 'user.'

const ownAttributes = (file: string | number): string[] =>
  attributeNames(file).filter((name) => name.startsWith(NAMESPACE) && !name.startsWith('user.overlay.'))

export function inspect(request: AtPath & { depth: number }): FileDetails[] {
  const entries = request.depth === 0 ? [statEntry(request)] : listFolder(request)
  const [userName, groupName] = [namesIn('/etc/passwd'), namesIn('/etc/group')]
  return asUser(request.user, () =>
    entries.map((entry) => ({
      ...entry,
      owner: userName(entry.uid),
      group: groupName(entry.gid),
      attributes: Object.fromEntries(
        ownAttributes(entry.path).map((name) => [name.slice(NAMESPACE.length), readAttribute(entry.path, name)]),
      ),
      leadsTo: entry.type === 'symlink' ? endOf(entry.path) : undefined,
    })),
  )
}

/** In place of those that it has. */
export function setAttributes(fd: number, attributes: Record<string, string>): void {
  try {
    for (const name of ownAttributes(fd)) removeAttribute(fd, name)
    for (const [name, value] of Object.entries(attributes)) writeAttribute(fd, NAMESPACE + name, value)
  } catch (error) {
    const message = `The file system takes no such extended attributes (${errnoOf(error)}).`
    throw new HutchError('invalid_argument', message, 'Give fewer or none, or write to another folder.')
  }
}

function endOf(symlink: string): FileDetails['leadsTo'] {
  try {
    const { path, type, mode } = entryOf(realpathSync.native(symlink), statSync(symlink))
    return { path, type, mode }
  } catch {
    return undefined
  }
}
