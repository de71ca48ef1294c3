// The guest's half of the diff: which files differ from what the host last saw.

import * as fs from 'node:fs'
import { basename, dirname } from 'node:path'
import { setImmediate as breathe } from 'node:timers/promises'
import { errnoOf } from '../../protocol/errors.js'
import type { GuestOperations } from '../../protocol/operations.js'
import { isPartName } from '../../protocol/part-file.js'
import type { CallContext, Request } from '../../protocol/peer.js'
import { walk } from '../../protocol/walk.js'
import { MAX_FILE_BYTES, MODES, modeOf, pathProblem, WORKSPACE } from '../../protocol/workspace.js'
import { shell } from '../processes/programs.js'
import { collectOutput } from '../processes/run.js'
import { SETTLE_MS, stampOf, type Workspace } from './workspace.js'

type Capture = GuestOperations['workspace.capture']
type Finding = Parameters<CallContext<Capture>['send']>

const GONE = 'gone'

export async function captureChanges(
  workspace: Workspace,
  known: Request<Capture>,
  { send, signal }: CallContext<Capture>,
): Promise<void> {
  const { isUntouched: skip, sourcePaths, stamps: original } = workspace.survey()
  const stamps = new Map([...original, ...known])
  const { ignoreRules, withheld } = workspace.context
  const unreadable: string[] = []
  // What came in counts whatever the ignore rules say, as does what was added to git with --force.
  const counted = new Set([
    ...sourcePaths,
    ...(skip('.git/index') ? [] : (await forcedPaths(signal)).filter((path) => !skip(path))),
    ...walk(WORKSPACE, { skip, rules: ignoreRules, onUnreadable: (path) => unreadable.push(path) }),
  ])

  let count = 0
  for (const path of new Set([...counted, ...stamps.keys()])) {
    // A write of the owner's is under way there, or was when a checkpoint was taken.
    if (isPartName(basename(path)) && !stamps.has(path)) continue
    const finding = withheld.includes(path)
      ? leftOut(path, 'your own file of that name was not copied in')
      : examine(path, stamps.get(path), !counted.has(path) && !skip(path))
    if (finding) await send(...finding)
    if (++count % 200 === 0) await breathe()
  }
  for (const path of unreadable) await send(...leftOut(path, 'it cannot be read'))
}

const leftOut = (path: string, reason: string): Finding => [{ state: 'left-out', path, reason }]

/** What to tell the host about `path`, or nothing if it knows. */
function examine(path: string, knownStamp: string | undefined, ignored: boolean): Finding | undefined {
  const gone: Finding | undefined = knownStamp === GONE ? undefined : [{ state: 'gone', path, stamp: GONE }]
  const problem = pathProblem(path)
  if (problem) return leftOut(path, problem)
  const full = `${WORKSPACE}/${path}`
  try {
    // A folder above it may have become a symlink.
    if (fs.realpathSync.native(dirname(full)) !== dirname(full)) return gone
    const stat = fs.lstatSync(full)
    const mode = modeOf(stat.mode)
    const stamp = stampOf(stat, ignored)
    if (!mode) return gone
    if (stamp === knownStamp) return undefined
    if (stat.size > MAX_FILE_BYTES) return leftOut(path, `it is over ${MAX_FILE_BYTES >> 20} MiB`)
    const isSettled = Date.now() - stat.ctimeMs > SETTLE_MS
    const bytes = mode === MODES.symlink ? fs.readlinkSync(full, 'buffer') : readWithoutFollowing(full)
    return [{ state: 'present', path, mode, ignored, stamp: isSettled ? stamp : '' }, bytes]
  } catch (error) {
    return ['ENOENT', 'ENOTDIR', 'ELOOP'].includes(errnoOf(error) ?? '') ? gone : leftOut(path, 'it cannot be read')
  }
}

/** A background process may swap the file for a link or a FIFO at any moment. */
function readWithoutFollowing(path: string): Buffer {
  const fd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK)
  try {
    return fs.readFileSync(fd)
  } finally {
    fs.closeSync(fd)
  }
}

/** Files that the guest's git tracks although an ignore rule covers them. */
async function forcedPaths(signal: AbortSignal): Promise<string[]> {
  const argv = shell('exec git -c core.fsmonitor=false ls-files -z --cached --ignored --exclude-standard')
  const { stdout } = await collectOutput(argv, { timeoutMs: 120_000, maxBytes: 64 * 1024 * 1024, signal })
  return stdout.split('\0').slice(0, -1)
}
