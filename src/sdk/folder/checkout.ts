import type { ObjectFormat } from '../../protocol/git/objects.js'
import { git } from './git.js'

/** Where a folder stands in its repository. */
export interface Checkout {
  root: string
  /** The folder's path in the repository: empty, or with a slash at its end. */
  prefix: string
  format: ObjectFormat
  /** Nothing before the first commit. */
  commit: string | undefined
  /** Nothing if HEAD is detached. */
  branch: string | undefined
}

/** Nothing for a plain folder, or for one that the repository around it ignores. */
export async function checkoutOf(root: string): Promise<Checkout | undefined> {
  const ask = (...args: string[]): Promise<string | undefined> =>
    git(root, ...args).then(
      (answer) => answer.slice(0, -1),
      () => undefined,
    )
  const [place, commit, ref] = await Promise.all([
    ask('rev-parse', '--is-inside-work-tree', '--show-object-format', '--show-prefix'),
    ask('rev-parse', '--quiet', '--verify', 'HEAD^{commit}'),
    ask('symbolic-ref', '--quiet', 'HEAD'),
  ])
  const [, format, prefix] = /^true\n(.*?)\n(.*)$/s.exec(place ?? '') ?? []
  if (prefix === undefined || (prefix && (await ask('check-ignore', '.')))) return undefined
  return {
    root,
    prefix,
    format: format === 'sha256' ? format : 'sha1',
    commit,
    branch: ref?.replace(/^refs\/heads\//, ''),
  }
}
