// The guest's half of a branch: the commits that were made here, as fields and file contents.
import { existsSync } from 'node:fs'
import type { AgentCommit, Signature } from '../../protocol/diff-api.js'
import { HutchError } from '../../protocol/errors.js'
import {
  MAX_BRANCH_COMMITS,
  MAX_LINK_BYTES,
  MAX_MESSAGE_CHARACTERS,
  MAX_NAME_CHARACTERS,
  MAX_TIME,
  requireBranchSize,
} from '../../protocol/git/limits.js'
import { parseCommit } from '../../protocol/git/objects.js'
import type { GuestOperations } from '../../protocol/operations.js'
import type { CallContext, Result } from '../../protocol/peer.js'
import { MAX_FILE_BYTES, MODES, type Mode, pathProblem } from '../../protocol/workspace.js'
import { type Difference, type Entry, GIT_FOLDER, Git, troubleOf } from './git.js'
import type { Workspace } from './workspace.js'

type Commits = GuestOperations['workspace.commits']
type Send = CallContext<Commits>['send']

type Step = { commit: AgentCommit } | (Difference & { path: string })

const BATCH_BYTES = 16 * 1024 * 1024

export async function sendCommits(
  { context }: Workspace,
  { send, signal }: CallContext<Commits>,
): Promise<Result<Commits>> {
  if (!existsSync(GIT_FOLDER)) return {}
  const git = new Git(signal)
  try {
    const tips = await git.tips(context)
    const list = `rev-list --reverse --topo-order --no-merges --ignore-missing --max-count=${MAX_BRANCH_COMMITS + 1} HEAD --stdin`
    const ids = await git.lines(list, tips.map((tip) => `^${tip}\n`).join(''))
    requireBranchSize({ commits: ids.length })
    if (ids.length === 0) return {}

    const [objects, differences] = [await git.read(ids), await git.differences(ids)]
    const withheld = new Set(context.withheld)
    const steps = ids.flatMap((id, at): Step[] => {
      const all = (differences[at] ?? []).map((change) => ({
        ...change,
        path: `${Buffer.from(change.name, 'latin1')}`,
      }))
      const commit = { ...describe(objects.get(id) as Buffer), isEmpty: all.length === 0 }
      return [
        { commit },
        ...all.filter((change) => isOfFiles(change) && !pathProblem(change.path) && !withheld.has(change.path)),
      ]
    })
    await sendSteps(git, steps, send)
    return {}
  } catch (error) {
    if (HutchError.from(error).code === 'limit_exceeded') throw error
    return { trouble: troubleOf(error) }
  }
}

const modeIn = (entry: Entry | null): Mode | null => Object.values(MODES).find((mode) => mode === entry?.mode) ?? null

const entriesOf = (step: Step): Entry[] =>
  'commit' in step ? [] : [step.before, step.after].filter((entry) => entry !== null)

/** A nested repository is one entry to git. Its files come back with the last commit. */
const isOfFiles = (step: Step): boolean => entriesOf(step).every(modeIn)

async function sendSteps(git: Git, steps: Step[], send: Send): Promise<void> {
  const sizes = await git.sizes(steps.flatMap(entriesOf).map(({ id }) => id))
  const sizeOf = ({ id }: Entry): number => sizes.get(id) ?? 0
  const fits = (entry: Entry): boolean =>
    sizeOf(entry) <= (entry.mode === MODES.symlink ? MAX_LINK_BYTES : MAX_FILE_BYTES)
  let batch: Step[] = []
  let bytes = 0
  for (const step of steps.filter((step) => entriesOf(step).every(fits))) {
    batch.push(step)
    for (const entry of entriesOf(step)) bytes += sizeOf(entry)
    if (bytes < BATCH_BYTES) continue
    await sendBatch(git, batch, send)
    batch = []
    bytes = 0
  }
  await sendBatch(git, batch, send)
}

async function sendBatch(git: Git, steps: Step[], send: Send): Promise<void> {
  const contents = await git.read(steps.flatMap(entriesOf).map(({ id }) => id))
  const bytesOf = (entry: Entry | null): Buffer => (entry && contents.get(entry.id)) ?? Buffer.alloc(0)
  for (const step of steps) {
    if ('commit' in step) await send(step)
    else {
      const { path, before, after } = step
      const head = { path, before: modeIn(before), after: modeIn(after), beforeBytes: bytesOf(before).length }
      await send(head, Buffer.concat([bytesOf(before), bytesOf(after)]))
    }
  }
}

function describe(content: Buffer): Omit<AgentCommit, 'isEmpty'> {
  const { headers, message } = parseCommit(content)
  const encoding = headers.some((line) => /^encoding (iso-?8859-1|latin-?1)$/i.test(line)) ? 'latin1' : 'utf8'
  const signatureOf = (role: string): Signature => {
    const line = Buffer.from(headers.find((one) => one.startsWith(`${role} `)) ?? '', 'latin1').toString(encoding)
    const [, name = '', email = '', time = '0', zone = '+0000'] =
      /^\w+ ([^<]*?) ?<([^>]*)> (\d+) ([+-]\d{4})$/.exec(line) ?? []
    return {
      name: name.slice(0, MAX_NAME_CHARACTERS),
      email: email.slice(0, MAX_NAME_CHARACTERS),
      time: Math.min(Number(time), MAX_TIME),
      zone,
    }
  }
  return {
    author: signatureOf('author'),
    committer: signatureOf('committer'),
    message: message.toString(encoding).slice(0, MAX_MESSAGE_CHARACTERS),
  }
}
