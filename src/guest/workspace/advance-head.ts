// Brings the owner's changes into HEAD and the index, so that `git status` goes on showing only the agent's work.
import { randomBytes } from 'node:crypto'
import { rmSync } from 'node:fs'
import { reconcile, type Version } from '../../protocol/merge/reconcile.js'
import { MODES } from '../../protocol/workspace.js'
import { asUser } from '../users.js'
import { type Difference, type Entry, GIT_FOLDER, type Git } from './git.js'

const MAX_MISSED = 20

interface Advance {
  /** The commits of the owner's files, before the sync and after it. The earlier ones come oldest first. */
  earlier: string[]
  to: string
  /** The paths that the owner has changed. Others differ because the agent's work was applied. */
  synced: Set<string>
}

/** It leaves the files alone: they have been merged already. */
export async function advanceHead(git: Git, { earlier, to, synced }: Advance): Promise<void> {
  const [head = ''] = await git.lines('rev-parse --verify HEAD')
  const from = (await lastMerged(git, earlier, head)) ?? earlier.at(-1) ?? head
  if (from === to) return
  const [owners = [], agents = []] = await git.differences([`${to} ${from}`, `${head} ${from}`])
  const updates = indexInfo(await mergeDifferences(git, owners, agents, synced))
  const next = head === from ? to : await mergeCommit(git, [head, to], updates)
  await git.run('update-index -z --index-info', updates)
  await git.run(`update-ref -m sync HEAD ${next} ${head}`)
}

/** HEAD misses a sync when another branch is checked out, or git is not installed yet. */
async function lastMerged(git: Git, tips: string[], head: string): Promise<string | undefined> {
  const isMerged = (tip: string): Promise<boolean> =>
    git.run(`merge-base --is-ancestor ${tip} ${head}`).then(
      () => true,
      () => false,
    )
  for (const tip of tips.slice(-MAX_MISSED).reverse()) if (tip === head || (await isMerged(tip))) return tip
  return undefined
}

/** What HEAD must gain. Where commits conflict though the files did not, `git diff` shows what is left over. */
async function mergeDifferences(
  git: Git,
  owners: Difference[],
  agents: Difference[],
  synced: Set<string>,
): Promise<Difference[]> {
  const committed = new Map(agents.map(({ name, after }) => [name, after]))
  const updates: Difference[] = []
  for (const change of owners) {
    const ours = committed.get(change.name)
    if (ours === undefined) updates.push(change)
    else if (ours?.id !== change.after?.id || ours?.mode !== change.after?.mode) {
      const merged = await mergeEntries(git, change.before, ours, change.after)
      if (merged) updates.push({ ...change, after: merged })
      else if (synced.has(`${Buffer.from(change.name, 'latin1')}`)) updates.push(change)
    }
  }
  return updates
}

async function mergeEntries(git: Git, ...entries: (Entry | null)[]): Promise<Entry | undefined> {
  const files = entries.flatMap((entry) => {
    const mode = [MODES.file, MODES.executable].find((one) => one === entry?.mode)
    return entry && mode ? [{ mode, id: entry.id }] : []
  })
  if (files.length < entries.length) return undefined
  const contents = await git.read(files.map(({ id }) => id))
  const [base = null, ours = null, theirs = null] = files.map(
    ({ mode, id }): Version => ({ mode, bytes: contents.get(id) as Buffer }),
  )
  const outcome = reconcile(base, ours, theirs)
  if ('conflict' in outcome || !outcome.result) return undefined
  const [id = ''] = await git.lines('hash-object -w --no-filters --stdin', outcome.result.bytes.toString('latin1'))
  return { mode: outcome.result.mode, id }
}

/** Deletions come first, since a file may take the place of a folder. */
function indexInfo(updates: Difference[]): string {
  const removals = updates.flatMap(({ name, before, after }) => (after ? [] : `0 ${before?.id}\t${name}\0`))
  const additions = updates.flatMap(({ name, after }) => (after ? `${after.mode} ${after.id}\t${name}\0` : []))
  return [...removals, ...additions].join('')
}

async function mergeCommit(git: Git, [head, tip]: [string, string], updates: string): Promise<string> {
  const index = { GIT_INDEX_FILE: `${GIT_FOLDER}/index-${randomBytes(6).toString('hex')}` }
  try {
    await git.run(`read-tree ${head}`, '', index)
    await git.run('update-index -z --index-info', updates, index)
    const [tree] = await git.lines('write-tree', '', index)
    const [commit = ''] = await git.lines(`commit-tree -p ${head} -p ${tip} ${tree}`, "Merge the owner's changes\n")
    return commit
  } finally {
    asUser('user', () => rmSync(index.GIT_INDEX_FILE, { force: true }))
  }
}
