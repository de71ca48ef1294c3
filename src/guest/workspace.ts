// The guest's half of the source copy and of the diff.
import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { setImmediate as breathe } from 'node:timers/promises'
import { errnoOf } from '../protocol/errors.js'
import type { GuestOperations } from '../protocol/operations.js'
import type { Packet } from '../protocol/packets.js'
import type { CallContext, Request } from '../protocol/peer.js'
import type { SourceFile } from '../protocol/schemas.js'
import { walk } from '../protocol/walk.js'
import { ancestorsOf, MAX_FILE_BYTES, MODES, modeOf, pathProblem, WORKSPACE } from '../protocol/workspace.js'
import { readWhole } from './files.js'
import { asUser } from './users.js'

type Capture = GuestOperations['workspace.capture']

/** Longer than a tick of the clock that stamps files. A file written twice within one tick keeps its stamp. */
export const TICK_MS = 20

/** Writes the files, and returns their stamps. */
export async function loadFiles(root: string, files: AsyncIterable<Packet<SourceFile>>): Promise<string[]> {
  const folders = new Set([root])
  const stamps: string[] = []
  for await (const { head, body } of files) {
    const path = `${root}/${head.path}`
    const folder = dirname(path)
    asUser(() => {
      if (!folders.has(folder)) fs.mkdirSync(folder, { recursive: true, mode: 0o755 })
      if (modeOf(head.mode) === MODES.symlink) fs.symlinkSync(body, path)
      else fs.writeFileSync(path, body, { mode: head.mode & 0o777, flag: 'wx' })
      stamps.push(stampOf(fs.lstatSync(path)))
    })
    folders.add(folder)
  }
  return stamps
}

/** Sends each file whose stamp the host does not know, and names those that are gone. */
export async function captureChanges(
  known: Request<Capture>,
  committed: string[],
  send: CallContext<Capture>['send'],
): Promise<void> {
  const unseen = new Map(known)
  const unreadable = new Set<string>()
  const paths = walk(WORKSPACE, {
    tracked: new Set([...unseen.keys(), ...committed]),
    onUnreadable: (path) => unreadable.add(path),
  })
  for (let count = 1; ; count++) {
    const { done, value: path } = asUser(() => paths.next())
    if (done) break
    const found = examine(path, unseen.get(path))
    if (found !== 'absent') unseen.delete(path)
    if (typeof found === 'object') await send(found.head, found.body)
    if (count % 500 === 0) await breathe()
  }
  for (const path of unreadable) await send({ state: 'left-out', path: path || '.', reason: 'it cannot be read' })
  for (const path of unseen.keys()) {
    // What is behind a locked folder is unknown, not deleted.
    if (!['', ...ancestorsOf(path)].some((folder) => unreadable.has(folder))) await send({ state: 'gone', path })
  }
}

type Finding = 'absent' | 'unchanged' | { head: Parameters<CallContext<Capture>['send']>[0]; body?: Buffer }

function examine(path: string, knownStamp: string | undefined): Finding {
  const leftOut = (reason: string): Finding => ({ head: { state: 'left-out', path, reason } })
  const problem = knownStamp === undefined && pathProblem(path)
  if (problem) return leftOut(problem)
  const full = `${WORKSPACE}/${path}`
  try {
    const stat = fs.lstatSync(full)
    const mode = modeOf(stat.mode)
    if (!mode) return 'absent'
    if (stampOf(stat) === knownStamp) return 'unchanged'
    if (stat.size > MAX_FILE_BYTES) return leftOut(`it is over ${MAX_FILE_BYTES >> 20} MiB`)
    const stamp = Date.now() - stat.ctimeMs > TICK_MS ? stampOf(stat) : ''
    const body = mode === MODES.symlink ? fs.readlinkSync(full, 'buffer') : readWhole(full, MAX_FILE_BYTES)
    return { head: { state: 'present', path, mode, stamp }, body }
  } catch (error) {
    return errnoOf(error) === 'ENOENT' ? 'absent' : leftOut('it cannot be read')
  }
}

/** `user` can set a file's modification time, but not its change time. */
function stampOf({ ino, size, ctimeMs }: fs.Stats): string {
  return `${ino}:${size}:${ctimeMs}`
}
