import { execFile } from 'node:child_process'
import { existsSync, lstatSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { HutchError } from '../../protocol/errors.js'
import { type WalkOptions, walk } from '../../protocol/walk.js'
import { requireTreeSize } from '../../protocol/workspace.js'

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
  const git = (...args: string[]): Promise<{ stdout: string }> =>
    promisify(execFile)('git', ['-c', 'core.fsmonitor=false', '-c', 'safe.bareRepository=explicit', ...args], {
      cwd: root,
      env: withoutRepositoryVariables(),
      maxBuffer: 512 * 1024 * 1024,
    })
  const isTop = existsSync(join(root, '.git'))
  try {
    const { stdout } = await git('ls-files', '-z', '--cached', '--others', '--exclude-standard')
    // To a repository that ignores it, a folder is empty. It is a plain folder, then.
    return stdout || isTop ? stdout.split('\0').slice(0, -1) : undefined
  } catch (error) {
    if (!isTop) return undefined
    const reason = (error as { stderr?: string }).stderr?.trim() || HutchError.from(error).message
    throw new HutchError('io_error', `git cannot list the files of ${root}: ${reason}`, 'Make "git status" work there.')
  }
}

/** Under a git hook these would point every call at the hook's own repository. */
function withoutRepositoryVariables(): NodeJS.ProcessEnv {
  const pointers = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !pointers.test(name)))
}
