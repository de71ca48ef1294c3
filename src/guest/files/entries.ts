// Looking at and changing what folders hold.
import * as fs from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import type { AtPath, FileEntry, MakeRequest } from '../../protocol/file-schemas.js'
import type { UserName } from '../../protocol/schemas.js'
import { absolute } from '../defaults.js'
import { type Argv, busybox } from '../processes/programs.js'
import { collectOutput } from '../processes/run.js'
import { accountOf, asUser } from '../users.js'

const MAX_ENTRIES = 50_000

export function statEntry({ path, user }: AtPath): FileEntry {
  return asUser(user, () => entryOf(absolute(path), fs.lstatSync(absolute(path))))
}

export function exists(request: AtPath): boolean {
  try {
    return Boolean(statEntry(request))
  } catch (error) {
    if (HutchError.from(error).code === 'not_found') return false
    throw error
  }
}

export function listFolder({ path, user, depth }: AtPath & { depth: number }): FileEntry[] {
  const root = absolute(path)
  const entries: FileEntry[] = []
  const visit = (folder: string, levels: number): void => {
    const names = fs.readdirSync(folder).sort()
    if (entries.length + names.length > MAX_ENTRIES) {
      throw new HutchError('limit_exceeded', `${root} has over ${MAX_ENTRIES} entries.`, 'List it with a command.')
    }
    for (const child of names.map((name) => join(folder, name))) {
      const stat = fs.lstatSync(child, { throwIfNoEntry: false })
      if (stat) entries.push(entryOf(child, stat))
      if (stat?.isDirectory() && levels > 1 && isReadable(child)) visit(child, levels - 1)
    }
  }
  asUser(user, () => {
    if (!fs.statSync(root).isDirectory())
      throw new HutchError('invalid_argument', `${root} is not a folder.`, 'Use stat.')
    visit(root, depth)
  })
  return entries
}

/** By trying, since `access` would ask about the agent's rights. */
function isReadable(folder: string): boolean {
  try {
    fs.opendirSync(`${folder}/.`).closeSync()
    return true
  } catch {
    return false
  }
}

export function makeFolder({ path, user, owner }: MakeRequest): boolean {
  return asUser(user, () => makeFolders(absolute(path), owner))
}

/** Returns whether any was missing. Those that were become `owner`'s. */
export function makeFolders(path: string, owner: UserName | undefined): boolean {
  const account = owner && accountOf(owner)
  const first = fs.mkdirSync(path, { recursive: true })
  if (first === undefined) return false
  for (let folder = path; account && folder.length >= first.length; folder = dirname(folder))
    fs.lchownSync(folder, account.uid, account.gid)
  return true
}

export async function move(
  { path, to, user, owner }: MakeRequest & { to: string },
  signal: AbortSignal,
): Promise<void> {
  const [source, target] = [absolute(path), absolute(to)]
  try {
    asUser(user, () => {
      fs.lstatSync(source)
      makeFolders(dirname(target), owner)
      fs.renameSync(source, target)
    })
  } catch (error) {
    if (errnoOf(error) !== 'EXDEV') throw error
    await runTool(busybox('mv', '-fT', source, target), { path, user }, signal)
  }
}

export async function remove({ path, user }: AtPath, signal: AbortSignal): Promise<boolean> {
  const full = absolute(path)
  if (full === '/') throw new HutchError('invalid_argument', 'The root cannot be removed.', 'Kill the sandbox instead.')
  const stat = asUser(user, () => fs.lstatSync(full, { throwIfNoEntry: false }))
  if (stat?.isDirectory()) await runTool(busybox('rm', '-rf', full), { path, user }, signal)
  else if (stat) asUser(user, () => fs.unlinkSync(full))
  return stat !== undefined
}

/** Work that may take long is a process of its own, so that the agent goes on answering. */
async function runTool(argv: Argv, { path, user }: AtPath, signal: AbortSignal): Promise<void> {
  const { stderr, exit } = await collectOutput(argv, { user, cwd: '/', timeoutMs: 0, maxBytes: 1024 * 1024, signal })
  if (exit?.exitCode === 0) return
  throw new HutchError('io_error', stderr.split('\n', 1)[0] || `${path} was not changed.`, 'Check who owns the path.')
}

export function entryOf(path: string, stat: fs.Stats): FileEntry {
  const { size, mode, uid, gid, mtime } = stat
  const target = stat.isSymbolicLink() ? targetOf(path) : undefined
  const modifiedAt = mtime.toJSON() ?? new Date(0).toJSON()
  return { name: basename(path), path, type: typeOf(stat), size, mode: mode & 0o7777, uid, gid, modifiedAt, target }
}

/** Many links under /proc do not say, and any link may have gone by now. */
function targetOf(link: string): string | undefined {
  try {
    return fs.readlinkSync(link)
  } catch {
    return undefined
  }
}

function typeOf(stat: fs.Stats): FileEntry['type'] {
  if (stat.isFile()) return 'file'
  if (stat.isDirectory()) return 'directory'
  return stat.isSymbolicLink() ? 'symlink' : 'other'
}
