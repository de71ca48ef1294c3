import { type Dirent, lstatSync, readdirSync, readFileSync } from 'node:fs'
import ignore, { type Ignore } from 'ignore'
import { ancestorsOf } from './workspace.js'

export interface WalkOptions {
  /** Passes over a file, or a folder with all that is in it. */
  skip?(path: string): boolean
  /** Patterns that apply to all of the folder, unless a .gitignore says otherwise. */
  rules?: string[]
  /** Pay no heed to .gitignore files. */
  all?: boolean
  /** A folder could not be read. Without this, the error is thrown. */
  onUnreadable?(path: string, error: unknown): void
}

/** The rules of one .gitignore, which apply to the paths under `prefix`. */
interface Rules {
  prefix: string
  text: string
  /** Compiled when first needed, which for a folder with nothing new in it is never. */
  matcher?: Ignore
}

/**
 * The files that belong to the folder `root`, as relative paths: all but `.git` and what .gitignore files exclude.
 * Symlinks are listed and never followed. Host and guest share this so that they agree on what a project holds.
 */
export function* walk(
  root: string,
  { skip, rules: outer = [], all, onUnreadable }: WalkOptions = {},
): Generator<string> {
  function* visit(prefix: string, inherited: Rules[]): Generator<string> {
    let entries: Dirent[]
    let rules = inherited
    try {
      entries = readdirSync(`${root}/${prefix}`, { withFileTypes: true })
      if (!all && entries.some((entry) => entry.name === '.gitignore' && entry.isFile())) {
        rules = [{ prefix, text: readFileSync(`${root}/${prefix}.gitignore`, 'utf8') }, ...inherited]
      }
    } catch (error) {
      if (!onUnreadable) throw error
      onUnreadable(prefix.slice(0, -1), error)
      return
    }
    for (const entry of entries) {
      const path = prefix + entry.name
      if (entry.name === '.git' || skip?.(path) || isIgnored(entry.isDirectory() ? `${path}/` : path, rules)) continue
      if (entry.isDirectory()) yield* visit(`${path}/`, rules)
      else yield path
    }
  }

  yield* visit('', [{ prefix: '', text: outer.join('\n') }])
}

/** Tells whether `walk` would pass over a file as ignored. Neither it nor its folders need exist. */
export function ignoreTest(root: string, outer: string[]): (path: string) => boolean {
  const top = withOwnRules(root, '', [{ prefix: '', text: outer.join('\n') }])
  const folders = new Map<string, Rules[] | 'ignored'>()
  return (path) => {
    let rules = top
    for (const prefix of ancestorsOf(path).map((folder) => `${folder}/`)) {
      const inner = folders.get(prefix) ?? (isIgnored(prefix, rules) ? 'ignored' : withOwnRules(root, prefix, rules))
      folders.set(prefix, inner)
      if (inner === 'ignored') return true
      rules = inner
    }
    return isIgnored(path, rules)
  }
}

function withOwnRules(root: string, prefix: string, inherited: Rules[]): Rules[] {
  const file = `${root}/${prefix}.gitignore`
  try {
    return lstatSync(file).isFile() ? [{ prefix, text: readFileSync(file, 'utf8') }, ...inherited] : inherited
  } catch {
    // As for git, one that cannot be read has no rules.
    return inherited
  }
}

/** A matcher for patterns in the syntax of .gitignore. */
export function matcherOf(patterns: string | readonly string[]): Ignore {
  return ignore({ ignoreCase: false, allowRelativePaths: true }).add(patterns)
}

/** The innermost .gitignore with an opinion decides. */
function isIgnored(path: string, rules: Rules[]): boolean {
  for (const file of rules) {
    file.matcher ??= matcherOf(file.text.split(/[\r\n]+/))
    const { ignored, unignored } = file.matcher.test(path.slice(file.prefix.length))
    if (ignored || unignored) return ignored
  }
  return false
}
