// The guest's half of a sync: the owner's changes are merged into the files, and then into the repository.
import * as fs from 'node:fs'
import { HutchError } from '../../protocol/errors.js'
import { FolderMerge, type MergeTerms } from '../../protocol/merge/folder-merge.js'
import type { GuestOperations } from '../../protocol/operations.js'
import { PartFile } from '../../protocol/part-file.js'
import type { CallContext, Request, Result } from '../../protocol/peer.js'
import { inline } from '../../protocol/plain-text.js'
import { WORKSPACE } from '../../protocol/workspace.js'
import { asUser } from '../users.js'
import { advanceHead } from './advance-head.js'
import { GIT_FOLDER, Git, troubleOf } from './git.js'
import { prepareSynced } from './synced.js'
import type { Workspace } from './workspace.js'

type Sync = GuestOperations['workspace.sync']

const PACKS = `${GIT_FOLDER}/objects/pack`

const TERMS: MergeTerms = {
  ours: 'in the sandbox',
  theirs: 'in the folder',
  keepsOwners: false,
  unsafePath: (path, problem) =>
    new HutchError(
      'unsafe_path',
      `Nothing was synced. ${inline(path)} is refused: ${problem}.`,
      'Remove or rename what is in its way in the sandbox, then sync again.',
    ),
  raced: (path) =>
    new HutchError('conflict', `Nothing was synced. ${inline(path)} changed in the sandbox meanwhile.`, 'Sync again.'),
}

export async function syncWorkspace(
  workspace: Workspace,
  { id, context: rules, tip, shallow }: Request<Sync>,
  { input, signal }: CallContext<Sync>,
): Promise<Result<Sync>> {
  requireNoOperation()
  const git = new Git(signal)
  const hasRepository = fs.existsSync(`${GIT_FOLDER}/objects`)
  const earlier = hasRepository ? await git.tips(workspace.context).catch((): string[] => []) : []
  const context = { ...rules, tips: [...earlier.filter((one) => one !== tip), tip] }
  using record = prepareSynced({ id, context })
  const merge = new FolderMerge(WORKSPACE, TERMS)
  const packs = new Map<string, PartFile>()
  let trouble: string | undefined
  try {
    for await (const { head, body } of input) {
      asUser('user', () => {
        if ('path' in head) merge.add({ head, body })
        else if (hasRepository) {
          fs.mkdirSync(PACKS, { recursive: true })
          const file = new PartFile(`${PACKS}/${head.packFile}`, 0o444)
          packs.set(head.packFile, file)
          file.write(body)
        }
      })
    }
    const conflicts = asUser('user', () => merge.commit())
    if (conflicts.length > 0) return { conflicts, merged: [] }
    // A disk that named this sync without having its files would offer to undo them.
    await workspace.flush()
    record.commit()
    workspace.context = context

    try {
      if (hasRepository) {
        asUser('user', () => furnishRepository(packs.values(), shallow, rules.ignoreRules))
        await advanceHead(git, { earlier, to: tip, synced: new Set(merge.files) })
      }
    } catch (error) {
      trouble = troubleOf(error)
    }
    return { conflicts, merged: merge.merged, trouble }
  } finally {
    asUser('user', () => {
      for (const staged of [merge, ...packs.values()]) staged[Symbol.dispose]()
    })
  }
}

/** Moving HEAD under one of these would spoil it. */
function requireNoOperation(): void {
  const signs = {
    MERGE_HEAD: 'merge',
    'rebase-merge': 'rebase',
    'rebase-apply': 'rebase',
    CHERRY_PICK_HEAD: 'cherry-pick',
  }
  for (const [sign, operation] of Object.entries(signs)) {
    if (!fs.existsSync(`${GIT_FOLDER}/${sign}`)) continue
    const message = `Nothing was synced. The sandbox's git is in the middle of a ${operation}.`
    throw new HutchError('conflict', message, 'Have it finished or aborted, and sync again.')
  }
}

function furnishRepository(packs: Iterable<PartFile>, shallow: string[], ignoreRules: string[]): void {
  for (const pack of packs) pack.commit()
  addLines(`${GIT_FOLDER}/shallow`, shallow)
  fs.mkdirSync(`${GIT_FOLDER}/info`, { recursive: true })
  addLines(`${GIT_FOLDER}/info/exclude`, ignoreRules)
}

function addLines(path: string, lines: string[]): void {
  const present = new Set(fs.existsSync(path) ? fs.readFileSync(path, 'utf8').split('\n') : [])
  const missing = lines.filter((line) => !present.has(line))
  if (missing.length > 0) fs.appendFileSync(path, missing.map((line) => `${line}\n`).join(''))
}
