// Between a vault and a session's copy of it. The session's baseline is what both sides last agreed on.
import type { Packet } from '../../protocol/packets.js'
import type { LeftOut, SourceEnd, SourceFile } from '../../protocol/schemas.js'
import type { SyncPart } from '../../protocol/sync-api.js'
import { pathProblem } from '../../protocol/workspace.js'
import type { Workspace } from '../../sessions/workspace.js'
import { sha256 } from '../../store/blobs.js'
import { Checks, MAX_VAULT } from './checks.js'
import { type Conflict, combine, inOrder } from './combine.js'
import type { Entry, Vault } from './vault.js'

const PLACES = { ours: 'on the host', theirs: 'by the ghost' }
const NOTHING = Buffer.alloc(0)

/** What installing a package leaves is no part of anyone's memory. */
const END: Packet<SourceEnd> = {
  head: { ignoreRules: ['node_modules/', '__pycache__/', '.venv/'], withheld: [] },
  body: NOTHING,
}

export interface Taken {
  /** Whether the baseline has moved. */
  hasChanges: boolean
  conflicts: Conflict[]
  leftOut: LeftOut[]
}

const isGiven = ({ path, size }: Entry): boolean => size <= MAX_VAULT.fileBytes && !pathProblem(path)

const packetOf = ({ path, mode, bytes }: Entry & { bytes: Buffer }): Packet<SourceFile> => ({
  head: { path, mode: Number.parseInt(mode, 8) },
  body: bytes,
})

/** Gives a new sandbox its copy. The history stays on the host. */
export async function furnish(vault: Vault, commit: string, workspace: Workspace, signal: AbortSignal): Promise<void> {
  async function* parts(): AsyncGenerator<Packet<SourceFile | SourceEnd>> {
    for await (const file of vault.contents((await vault.tree(commit)).filter(isGiven))) yield packetOf(file)
    yield END
  }
  await workspace.load(parts(), signal, { withGit: false })
}

/** Commits what has changed in the copy. The baseline moves last, so after a crash the same changes come again. */
export async function take(
  vault: Vault,
  workspace: Workspace,
  { cause, author, signal }: { cause: string; author: string; signal: AbortSignal },
): Promise<Taken> {
  const { changes, leftOut } = await workspace.changes(signal)
  if (changes.length === 0) return { hasChanges: false, conflicts: [], leftOut }
  return vault.settled(async ({ commit }) => {
    const checks = new Checks(await vault.tree(commit))
    const conflicts: Conflict[] = []
    const accepted = inOrder(changes).filter(({ path, before, after }) => {
      const [base, theirs] = [workspace.diffs.side(before), workspace.diffs.side(after)]
      const reason = checks.refusal(path, theirs)
      const conflict = reason ? undefined : combine(vault.files, { path, base, theirs }, PLACES, `from-${author}`)
      if (reason) leftOut.push({ path, reason })
      if (conflict) conflicts.push(conflict)
      return !reason
    })
    const more = accepted.length > 1 ? ` and ${accepted.length - 1} more` : ''
    await vault.commit(`Change ${accepted.at(-1)?.path}${more} (${cause})`, author, commit)
    workspace.diffs.advance(accepted)
    return { hasChanges: accepted.length > 0, conflicts, leftOut }
  })
}

/** Brings the copy up to `commit`, but for the paths whose changes could not be taken. */
export async function give(
  vault: Vault,
  commit: string,
  workspace: Workspace,
  { except, signal }: { except: LeftOut[]; signal: AbortSignal },
): Promise<void> {
  const baseline = await workspace.baseline(signal)
  const stale = new Map(baseline.files.map(([path, mode, hash]) => [path, `${mode} ${hash}`]))
  const kept = new Set(except.map(({ path }) => path))
  const changed: Entry[] = []
  for await (const { bytes, ...entry } of vault.contents((await vault.tree(commit)).filter(isGiven))) {
    if (stale.get(entry.path) !== `${entry.mode} ${sha256(bytes)}` && !kept.has(entry.path)) changed.push(entry)
    stale.delete(entry.path)
  }
  const gone = [...stale.keys()].filter((path) => !kept.has(path))
  async function* parts(): AsyncGenerator<Packet<SyncPart>> {
    for (const path of gone) yield { head: { gone: path }, body: NOTHING }
    for await (const file of vault.contents(changed)) yield packetOf(file)
    yield END
  }
  if (changed.length + gone.length > 0) await workspace.sync(baseline.id, parts(), signal)
}
