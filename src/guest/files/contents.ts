// Reading and writing one file.
import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import type { AtPath, WriteRequest } from '../../protocol/file-schemas.js'
import { PartFile } from '../../protocol/part-file.js'
import { chunksOf } from '../../protocol/transfer-reader.js'
import { absolute } from '../defaults.js'
import { accountOf, asUser } from '../users.js'
import { setAttributes } from './details.js'
import { makeFolders } from './entries.js'

const { O_RDONLY, O_WRONLY, O_CREAT, O_TRUNC, O_NONBLOCK } = fs.constants

type OpenFile = { fd: number } & Disposable

export const openToRead = ({ path, user }: AtPath): OpenFile => asUser(user, () => openFile(path, O_RDONLY))

export function* readChunks(request: AtPath): Generator<Buffer> {
  using file = openToRead(request)
  yield* chunksOf(file.fd)
}

/** Reads a whole file, and refuses one over `limit` bytes. */
export function readWhole(path: string, limit: number): Buffer {
  const chunks: Buffer[] = []
  let length = 0
  for (const chunk of readChunks({ path })) {
    length += chunk.length
    if (length > limit) {
      throw new HutchError(
        'limit_exceeded',
        `${path} is over ${limit} bytes.`,
        'Use a command to work on a part of it.',
      )
    }
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

export function writeChunks(request: WriteRequest, chunks: AsyncIterable<Buffer>): Promise<void> {
  return replaceFile(request, async (fd) => {
    for await (const chunk of chunks) fs.writeFileSync(fd, chunk)
  })
}

/** If `fill` fails, the file is left as it was, wherever a new file can take its place. */
export async function replaceFile(
  { path, user, owner, attributes }: WriteRequest,
  fill: (fd: number) => Promise<void>,
): Promise<void> {
  using file = asUser(user, () => {
    makeFolders(dirname(absolute(path)), owner)
    return replacementFor(path) ?? openFile(path, O_WRONLY | O_CREAT | O_TRUNC)
  })
  await fill(file.fd)
  const account = owner && accountOf(owner)
  asUser(user, () => {
    if (account) fs.fchownSync(file.fd, account.uid, account.gid)
    if (attributes) setAttributes(file.fd, attributes)
    if (file instanceof PartFile) file.commit()
  })
}

/** Nothing for a file that must be written in place: one with other names or another owner, or in a closed folder. */
function replacementFor(path: string): PartFile | undefined {
  if (!fs.lstatSync(absolute(path), { throwIfNoEntry: false })) return new PartFile(absolute(path), 0o666)
  let part: PartFile | undefined
  try {
    using old = openFile(path, O_WRONLY)
    const { mode, uid, gid, nlink } = fs.fstatSync(old.fd)
    if (nlink > 1) return undefined
    part = new PartFile(fs.realpathSync.native(absolute(path)), 0o600)
    fs.fchownSync(part.fd, uid, gid)
    fs.fchmodSync(part.fd, mode & 0o777)
    return part
  } catch (error) {
    part?.[Symbol.dispose]()
    if (errnoOf(error) === 'ENOSPC') throw error
    return undefined
  }
}

/** Opens regular files only, and without blocking: a FIFO would otherwise hang the agent. */
function openFile(path: string, flags: number): OpenFile {
  const refusal = (what: string): HutchError =>
    new HutchError('invalid_argument', `${path} is ${what}.`, 'Name a file.')
  const stat = fs.statSync(absolute(path), { throwIfNoEntry: false })
  if (stat && !stat.isFile()) throw refusal(stat.isDirectory() ? 'a folder' : 'not a regular file')
  const fd = fs.openSync(absolute(path), flags | O_NONBLOCK)
  return { fd, [Symbol.dispose]: () => fs.closeSync(fd) }
}
