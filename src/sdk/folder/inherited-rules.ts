import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { matcherOf } from '../../protocol/walk.js'
import { git } from './git.js'

/**
 * The ignore rules that git applies to `root` from outside it, weakest first: the user's, the repository's own, and
 * those of the folders above. They are rewritten to be relative to `root`, which is all of the project that a guest sees.
 */
export async function inheritedRules(root: string): Promise<string[]> {
  const [place, configured] = await Promise.all([
    git(root, 'rev-parse', '--show-toplevel', '--git-path', 'info/exclude', '--show-prefix').catch(() => ''),
    git(root, 'config', '--path', 'core.excludesFile').catch(() => ''),
  ])
  const [top, exclude, prefix = ''] = place.split('\n')
  // A repository that ignores the whole folder has no say inside it.
  if (!top || !exclude || (prefix && (await git(root, 'check-ignore', '.').catch(() => '')))) return []
  const folders = prefix.split('/').slice(0, -1)
  const global = configured.trim() || join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git/ignore')
  const sources = [
    { path: resolve(top, global), below: folders },
    { path: resolve(root, exclude), below: folders },
    ...folders.map((_, depth) => ({
      path: join(top, ...folders.slice(0, depth), '.gitignore'),
      below: folders.slice(depth),
    })),
  ]
  return sources.flatMap(({ path, below }) => patternsIn(path).flatMap((pattern) => rebase(pattern, below)))
}

function patternsIn(path: string): string[] {
  const text = existsSync(path) ? readFileSync(path, 'utf8') : ''
  return text
    .replace(/^\ufeff/, '')
    .split(/[\r\n]+/)
    .filter((line) => line.trim() && !line.startsWith('#'))
}

/** What `pattern` means inside the subfolder `folders`. One with no slash but a last means the same everywhere. */
function rebase(pattern: string, folders: string[]): string[] {
  const [, negation, body = '', ending] = /^(!?)(.*?)(\/?\s*)$/s.exec(pattern) ?? []
  if (!body.includes('/')) return [pattern]
  const rests = descend(body.replace(/^\//, '').split('/'), folders)
  return [...new Set(rests.map((parts) => `${negation}/${parts.join('/')}${ending}`))]
}

/** Each way in which what is left of `parts` can go on matching, once its start has matched `folders`. */
function descend(parts: string[], folders: string[]): string[][] {
  const [[part, ...rest], [folder, ...deeper]] = [parts, folders]
  if (part === undefined) return []
  if (folder === undefined) return [parts]
  if (part === '**') return [...descend(parts, deeper), ...descend(rest, folders)]
  return matcherOf(`/${part}`).ignores(folder) ? descend(rest, deeper) : []
}
