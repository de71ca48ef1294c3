// A file, as E2B describes one.
import type { AtPath, FileDetails } from '../../../protocol/file-schemas.js'
import type { Sandbox } from '../../../sandboxes/sandbox.js'

/** The extended attributes that are a file's metadata. */
export const METADATA_PREFIX = 'e2b.'

const TYPES = {
  file: { name: 'FILE_TYPE_FILE', letter: '-' },
  directory: { name: 'FILE_TYPE_DIRECTORY', letter: 'd' },
  symlink: { name: 'FILE_TYPE_SYMLINK', letter: 'L' },
  other: { name: 'FILE_TYPE_UNSPECIFIED', letter: '?' },
} satisfies Record<FileDetails['type'], object>

const permissionsOf = ({ type, mode }: FileDetails): string =>
  TYPES[type].letter + [...'rwxrwxrwx'].map((letter, at) => (mode & (0o400 >> at) ? letter : '-')).join('')

/** A symlink has the type and the mode of what it leads to. */
export function entryOf(details: FileDetails): object {
  const { name, path, size, owner, group, modifiedAt, attributes, leadsTo, target } = details
  const { type, mode } = leadsTo ?? details
  const metadata = Object.entries(attributes).flatMap(([key, value]) =>
    key.startsWith(METADATA_PREFIX) ? [[key.slice(METADATA_PREFIX.length), value]] : [],
  )
  return {
    ...{ name, path, size: `${size}`, owner, group, modifiedTime: modifiedAt, metadata: Object.fromEntries(metadata) },
    ...{ type: TYPES[type].name, mode: mode & 0o777, permissions: permissionsOf(details) },
    ...(target !== undefined && { isSymlink: true, symlinkTarget: leadsTo?.path ?? target }),
  }
}

export async function entryAt(sandbox: Sandbox, at: AtPath, signal: AbortSignal): Promise<object | undefined> {
  const [details] = await sandbox.call('files.inspect', { ...at, depth: 0 }, { signal })
  return details && entryOf(details)
}
