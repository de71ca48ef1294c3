// Reviewing a vault, and undoing what is wrong in it.
import { HutchError } from '../../protocol/errors.js'
import type { Committed, VaultCommit, VaultDiff } from '../../protocol/ghosts/vault-api.js'
import { listConflicts } from '../../protocol/merge/folder-merge.js'
import type { Version } from '../../protocol/merge/reconcile.js'
import { inline } from '../../protocol/plain-text.js'
import { MODES } from '../../protocol/workspace.js'
import { Checks } from './checks.js'
import { type Incoming, inOrder, resolve } from './combine.js'
import { fieldsOf } from './git.js'
import { type Entry, OWNER, type Vault } from './vault.js'

const MAX_PATCH_BYTES = 8 * 2 ** 20
const MAX_LISTED_FILES = 100

const PLAIN_DIFF = ['--no-ext-diff', '--no-textconv', '--no-color', '--no-show-signature', '--diff-merges=first-parent']

const only = (path: string | undefined): string[] => ['--', ...(path ? [path] : [])]

export function history(vault: Vault, { path, limit }: { path?: string; limit: number }): Promise<VaultCommit[]> {
  return vault.settled(async ({ commit }) => {
    // No path starts with a slash.
    const args = ['log', ...PLAIN_DIFF, '-z', '--name-only', '--format=/%H%x00%at%x00%an%x00%s', `-${limit}`, commit]
    const fields = fieldsOf(await vault.git([...args, ...only(path)]))
    const commits: VaultCommit[] = []
    for (let at = 0; at < fields.length; ) {
      const [id = '', seconds, author = '', subject = ''] = fields.slice(at, at + 4)
      const files: string[] = []
      for (at += 4; at < fields.length && !fields[at]?.startsWith('/'); at++)
        if (files.length < MAX_LISTED_FILES) files.push(fields[at]?.replace(/^\n/, '') ?? '')
      commits.push({ id: id.slice(1), time: new Date(Number(seconds) * 1000).toISOString(), author, subject, files })
    }
    return commits
  })
}

export function diff(vault: Vault, asked: { commit?: string; since?: string; path?: string }): Promise<VaultDiff> {
  return vault.settled(async () => {
    const commit = await findCommit(vault, asked.commit)
    const args = asked.since
      ? ['diff', ...PLAIN_DIFF.slice(0, 3), await findCommit(vault, asked.since), commit]
      : ['show', ...PLAIN_DIFF, '--format=', commit]
    const patch = await vault.git([...args, ...only(asked.path)], { maxBytes: MAX_PATCH_BYTES })
    return { patch: `${patch}`, truncated: patch.length === MAX_PATCH_BYTES }
  })
}

export function revert(vault: Vault, reference: string): Promise<Committed> {
  return vault.settled(async ({ commit: head }) => {
    const commit = await findCommit(vault, reference)
    const [parents = '', subject] = (await vault.line(['show', '-s', '--format=%P%x00%s', commit])).split('\0')
    const [parent] = parents.split(' ')
    if (!parent) throw new HutchError('conflict', 'That commit began the vault.', 'Revert a later one.')
    const changes = await changesBetween(vault, commit, parent)
    const outcomes = changes.map((change) => ({
      path: change.path,
      ...resolve(vault.files, change, { ours: 'since', theirs: 'by this revert' }),
    }))
    const conflicts = outcomes.flatMap((one) => ('conflict' in one ? { path: one.path, reason: one.conflict } : []))
    if (conflicts.length > 0) {
      const message = `Nothing was reverted. Later changes are in the way:\n${listConflicts(conflicts)}`
      throw new HutchError('conflict', message, 'Revert those first, or edit the files.')
    }
    for (const one of outcomes) if ('result' in one) vault.files.set(one.path, one.result)
    return vault.commit(`Revert ${commit.slice(0, 7)}: ${subject}`, OWNER, head)
  })
}

export function readFile(vault: Vault, path: string, reference: string | undefined): Promise<Buffer> {
  return vault.settled(async () => {
    const tree = await vault.tree(await findCommit(vault, reference))
    for await (const { bytes } of vault.contents(tree.filter((entry) => entry.path === path))) return bytes
    throw noFile(path)
  })
}

/** The owner's edit, from afar. With null, the file is removed. */
export function writeFile(vault: Vault, path: string, bytes: Buffer | null): Promise<Committed> {
  return vault.settled(async ({ commit }) => {
    const old = vault.files.get(path)
    if (!bytes && !old) throw noFile(path)
    const version = bytes && { mode: old?.mode === MODES.executable ? old.mode : MODES.file, bytes }
    const reason = new Checks(await vault.tree(commit)).refusal(path, version)
    if (reason) throw new HutchError('invalid_argument', `${inline(path)} is refused: ${reason}.`, 'Write another.')
    vault.files.set(path, version)
    return vault.commit(`${bytes ? 'Edit' : 'Remove'} ${inline(path)}`, OWNER, commit)
  })
}

const noFile = (path: string): HutchError =>
  new HutchError('not_found', `The vault has no file ${inline(path)}.`, 'Check the path.')

/** With no `from`, every file of `to`. */
export async function changesBetween(vault: Vault, from: string | undefined, to: string): Promise<Incoming[]> {
  const byPath = (entries: Entry[]): Map<string, Entry> => new Map(entries.map((entry) => [entry.path, entry]))
  const [old, now] = [byPath(from ? await vault.tree(from) : []), byPath(await vault.tree(to))]
  const pairs = [...new Set([...old.keys(), ...now.keys()])]
    .map((path) => ({ path, before: old.get(path), after: now.get(path) }))
    .filter(({ before, after }) => before?.id !== after?.id || before?.mode !== after?.mode)
  const bytes = new Map<string, Buffer>()
  for await (const file of vault.contents(pairs.flatMap(({ before, after }) => [before ?? [], after ?? []].flat())))
    bytes.set(file.id, file.bytes)
  const side = (entry: Entry | undefined): Version =>
    entry ? { mode: entry.mode, bytes: bytes.get(entry.id) as Buffer } : null
  return inOrder(pairs).map(({ path, before, after }) => ({ path, base: side(before), theirs: side(after) }))
}

/** A start of its id, or `HEAD`, with `~N` after either. */
async function findCommit(vault: Vault, reference = 'HEAD'): Promise<string> {
  const name = reference.trim().replace(/^head/i, 'HEAD')
  const found =
    /^(HEAD|[\da-f]{4,64})([~^]\d{0,5})*$/i.test(name) &&
    (await vault.line(['rev-parse', '--verify', '--quiet', `${name}^{commit}`]).catch(() => ''))
  if (found) return found
  throw new HutchError(
    'not_found',
    `The vault has no commit "${inline(reference)}".`,
    '"hutch ghost history" shows them.',
  )
}
