// Makes a branch of a session's work. Every object is built here, and the tip from the reviewed diff alone.
import { lstatSync } from 'node:fs'
import { join } from 'node:path'
import { HutchError } from '../../../protocol/errors.js'
import { OBJECT_ID } from '../../../protocol/git/names.js'
import { ownCommit, parseCommit } from '../../../protocol/git/objects.js'
import { type Conflict, listConflicts } from '../../../protocol/merge/folder-merge.js'
import { isSame, reconcile, type Version } from '../../../protocol/merge/reconcile.js'
import type { Checkout } from '../checkout.js'
import { git } from '../git.js'
import { Drafts } from './drafts.js'
import { createBranch } from './ref.js'
import { type Changes, encodeAgentCommit, type Work } from './work.js'

/** For merging lines, in all. A guest picks the input. */
const MERGE_MS = 20_000

export interface BranchResult {
  branch: string
  /** Null if there was nothing to bring, and so no branch was made. */
  tip: string | null
  /** The commit that it starts from. Null in a repository that has none. */
  base: string | null
  /** Oldest first. */
  commits: { id: string; subject: string }[]
  /** Every path that the diff changed. */
  files: string[]
  notices: string[]
}

type Versions = Map<string, Version>

const sideOf = (changes: Changes, side: 'before' | 'after'): Versions =>
  new Map([...changes].map(([path, change]) => [path, change[side]]))

export async function makeBranch(checkout: Checkout, branch: string, work: Work): Promise<BranchResult> {
  using drafts = new Drafts(checkout)
  const { base, tree } = await chooseBase(checkout, drafts, work)
  const start = await editExactly(drafts, tree, sideOf(work.diff, 'before'))
  const finish = await editExactly(drafts, start, sideOf(work.diff, 'after'))

  const commits: BranchResult['commits'] = []
  const commit = (encode: (parents: string[]) => Buffer): void => {
    const parent = commits.at(-1)?.id ?? base
    const content = encode(parent ? [parent] : [])
    commits.push({
      id: drafts.add('commit', content),
      subject: `${parseCommit(content).message}`.split('\n', 1).join(''),
    })
  }
  const now = Math.floor(Date.now() / 1000)
  const notices = work.notice ? [work.notice] : []
  if (start !== tree) {
    commit((parents) => ownCommit(start, parents, 'Uncommitted changes that the agent started from', now))
    notices.push("The branch's first commit has your own uncommitted changes to the files that the agent changed.")
  }
  let last = start
  for await (const step of replay(drafts, start, work)) {
    commit((parents) => encodeAgentCommit(step.commit, step.tree, parents))
    last = step.tree
  }
  if (last !== finish) commit((parents) => ownCommit(finish, parents, 'Changes that the agent left uncommitted', now))

  const tip = commits.at(-1)?.id ?? null
  if (tip) {
    await drafts.store(tip)
    await createBranch(checkout.root, branch, tip)
  }
  return { branch, tip, base: base ?? null, commits, files: [...work.diff.keys()], notices }
}

/** The commit that the session was given, unless the diff starts from what has been committed since. */
async function chooseBase(
  { root, commit: head }: Checkout,
  drafts: Drafts,
  { base, diff }: Work,
): Promise<{ base: string | undefined; tree: string }> {
  const survey = async (commit: string | undefined) => {
    const tree = await drafts.treeOf(commit)
    const misfits: string[] = []
    for (const [path, { before }] of diff) if (!(await drafts.has(tree, path, before))) misfits.push(path)
    return { base: commit, tree, misfits }
  }
  const isThere =
    base && OBJECT_ID.test(base) && (await git(root, 'cat-file', '-t', base).catch(() => '')) === 'commit\n'
  const given = isThere || !head ? await survey(isThere ? base : undefined) : undefined
  if (given?.misfits.length === 0) return given
  const current = await survey(head)
  if (current.misfits.length === 0) return current
  // Against any other commit, what the diff starts from is not the owner's uncommitted work, and would undo some.
  if (!given)
    throw conflictError(
      current.misfits.map((path) => ({ path, reason: 'HEAD has another version than the sandbox was given' })),
    )
  const withheld = given.misfits.filter((path) => !diff.get(path)?.before && exists(join(root, path)))
  if (withheld.length === 0) return given
  throw conflictError(withheld.map((path) => ({ path, reason: 'added on both sides' })))
}

function exists(path: string): boolean {
  try {
    return !lstatSync(path).isDirectory()
  } catch {
    return false
  }
}

async function editExactly(drafts: Drafts, tree: string, versions: Versions): Promise<string> {
  const conflicts: Conflict[] = []
  const edited = await drafts.edit(tree, versions, (path, reason) => conflicts.push({ path, reason }))
  if (conflicts.length > 0) throw conflictError(conflicts)
  return edited
}

/**
 * The tree of each of the agent's commits, picked onto the last. After a sync, the early ones were made on older
 * files. One that is left with no change is dropped.
 */
async function* replay(
  drafts: Drafts,
  start: string,
  { diff, commits }: Work,
): AsyncGenerator<{ commit: Work['commits'][number]; tree: string }> {
  const files = sideOf(diff, 'before')
  const foreign = new Set<string>()
  const deadline = Date.now() + MERGE_MS
  let tree = start
  for (const commit of commits) {
    const edits: Versions = new Map()
    for (const [path, { before, after }] of commit.changes) {
      // Outside the diff, a commit may touch only what the guest and the repository have alike: nothing withheld.
      if (!files.has(path) && !foreign.has(path) && (await drafts.has(start, path, before))) files.set(path, before)
      const current = files.get(path)
      if (current === undefined) foreign.add(path)
      else {
        const outcome = Date.now() < deadline ? reconcile(before, current, after) : undefined
        const version = outcome && 'result' in outcome ? outcome.result : after
        if (!isSame(version, current)) edits.set(path, version)
      }
    }
    const next = await drafts.edit(tree, edits, (path) => edits.delete(path))
    for (const [path, version] of edits) files.set(path, version)
    if (next !== tree || commit.isEmpty) yield { commit, tree: next }
    tree = next
  }
}

const conflictError = (conflicts: Conflict[]): HutchError =>
  new HutchError(
    'conflict',
    `No branch was made. The diff does not fit the repository:\n${listConflicts(conflicts)}`,
    'Commit your own changes and run "hutch sync", or apply to the folder.',
  )
