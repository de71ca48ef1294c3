import { existsSync, lstatSync } from 'node:fs'
import { join } from 'node:path'
import { HutchError } from '../../protocol/errors.js'
import { type WalkOptions, walk } from '../../protocol/walk.js'
import { ancestorsOf, requireTreeSize } from '../../protocol/workspace.js'
import { complaintOf, git } from './git.js'

/**
 * The paths that make up the project in `root`. In a repository git decides: tracked files, and untracked ones that
 * are not ignored. In a plain folder its .gitignore files do.
 */
export async function listProject(root: string, onUnreadable: WalkOptions['onUnreadable']): Promise<string[]> {
  const paths: string[] = []
  for (const entry of (await askGit(root)) ?? walk(root, { onUnreadable })) {
    const path = entry.replace(/\/$/, '')
    // A submodule, or a repository that is merely nested, is one entry to its parent.
    if (isRepository(join(root, path))) {
      const inner = await listProject(join(root, path), (name, error) => onUnreadable?.(`${path}/${name}`, error))
      for (const name of inner) paths.push(`${path}/${name}`)
    } else paths.push(path)
    requireTreeSize(root, paths.length, 0)
  }
  return paths
}

function isRepository(path: string): boolean {
  return existsSync(join(path, '.git')) && lstatSync(path).isDirectory()
}

async function askGit(root: string): Promise<string[] | undefined> {
  const top = ['/', ...ancestorsOf(`${root.slice(1)}/`).map((path) => `/${path}`)].findLast((folder) =>
    existsSync(join(folder, '.git')),
  )
  if (!top) return undefined
  // Walking the folder instead would copy in what the repository ignores.
  const listing = await git(root, 'ls-files', '-z', '--cached', '--others', '--exclude-standard').catch((error) => {
    const reason = complaintOf(error)
    throw new HutchError('io_error', `git cannot list the files of ${root}: ${reason}`, 'Make "git status" work there.')
  })
  // To a repository that ignores it, a folder is empty. It is a plain folder, then.
  return listing || top === root ? listing.split('\0').slice(0, -1) : undefined
}
