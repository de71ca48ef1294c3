// What a branch is made from. It all began in the guest, and is checked here whatever the daemon has done.
import type { AgentCommit, ChangeContent, CommitPart, CommitsEnd, Signature } from '../../../protocol/diff-api.js'
import { requireBranchSize } from '../../../protocol/git/limits.js'
import { AGENT, encodeCommit } from '../../../protocol/git/objects.js'
import { versionsOf } from '../../../protocol/merge/folder-merge.js'
import type { Version } from '../../../protocol/merge/reconcile.js'
import type { Packet } from '../../../protocol/packets.js'
import { plain } from '../../../protocol/plain-text.js'
import { MODES, pathProblem } from '../../../protocol/workspace.js'
import type { Messages } from '../../messages.js'
import { unsafePath } from '../apply.js'

const MAX_NAME_BYTES = 255

export type Changes = Map<string, { before: Version; after: Version }>

export interface Work extends CommitsEnd {
  /** The reviewed diff. */
  diff: Changes
  commits: (AgentCommit & { changes: Changes })[]
}

export async function receiveWork(
  diff: () => Promise<Messages<ChangeContent>>,
  commits: () => Promise<Messages<CommitPart, CommitsEnd>>,
): Promise<Work> {
  const work: Work = { diff: new Map(), commits: [] }
  const total = { commits: 0, changes: 0, bytes: 0 }
  const take = (changes: Changes | undefined, change: Packet<ChangeContent>): void => {
    requireSafe(change.head)
    total.changes += 1
    total.bytes += change.body.length
    changes?.set(change.head.path, versionsOf(change))
  }
  await (await diff()).consume((head, body) => {
    take(work.diff, { head, body })
    requireBranchSize(total)
  })
  const end = await (await commits()).consume((head, body) => {
    if ('commit' in head) total.commits = work.commits.push({ ...head.commit, changes: new Map() })
    else take(work.commits.at(-1)?.changes, { head, body })
    requireBranchSize(total)
  })
  return { ...work, base: end.base, notice: end.notice }
}

function requireSafe({ path, before, after }: ChangeContent): void {
  const problem = pathProblem(path)
  if (problem) throw unsafePath(path, problem)
  if (path.split('/').some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES))
    throw unsafePath(path, 'its name is too long')
  if ([before, after].some((version) => version && !Object.values(MODES).includes(version.mode)))
    throw unsafePath(path, 'it is not a file')
}

/** Without anything that could add a header to the commit, or drive the terminal that shows it. */
export function encodeAgentCommit(
  { author, committer, message }: AgentCommit,
  tree: string,
  parents: string[],
): Buffer {
  const headers = [`author ${lineOf(author)}`, `committer ${lineOf(committer)}`]
  const text = plain(message)
  return encodeCommit({
    ...{ tree, parents, headers: headers.map((line) => Buffer.from(line).toString('latin1')) },
    message: Buffer.from(text === '' || text.endsWith('\n') ? text : `${text}\n`),
  })
}

function lineOf({ name, email, time, zone }: Signature): string {
  const word = (text: string): string =>
    plain(text)
      .replace(/[<>\n\t]/g, '')
      .trim()
  return `${word(name) || AGENT.name} <${word(email)}> ${Number(time)} ${word(zone)}`
}
