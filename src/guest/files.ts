// File operations with the rights of `user`. Relative paths start at the workspace.
import * as fs from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { HutchError } from '../protocol/errors.js'
import { MAX_PAYLOAD_BYTES } from '../protocol/frames.js'
import type { FileEntry } from '../protocol/schemas.js'
import { WORKSPACE } from '../protocol/workspace.js'
import { asUser } from './users.js'

const { O_RDONLY, O_WRONLY, O_CREAT, O_TRUNC, O_NONBLOCK } = fs.constants
const MAX_ENTRIES = 50_000

export const absolute = (path: string): string => resolve(WORKSPACE, path)

export function listFolder(path: string): FileEntry[] {
  const folder = absolute(path)
  return asUser(() => {
    const names = fs.readdirSync(folder).sort()
    if (names.length > MAX_ENTRIES) {
      throw new HutchError('limit_exceeded', `${folder} has over ${MAX_ENTRIES} entries.`, 'List it with a command.')
    }
    return names.flatMap((name) => {
      const stat = fs.lstatSync(join(folder, name), { throwIfNoEntry: false })
      return stat ? [{ name, path: join(folder, name), type: typeOf(stat), size: stat.size }] : []
    })
  })
}

export function* readChunks(path: string): Generator<Buffer> {
  using file = openFile(path, O_RDONLY)
  for (;;) {
    const chunk = Buffer.allocUnsafe(MAX_PAYLOAD_BYTES)
    const length = fs.readSync(file.fd, chunk)
    if (length === 0) return
    yield chunk.subarray(0, length)
  }
}

/** Reads a whole file, and refuses one over `limit` bytes. */
export function readWhole(path: string, limit: number): Buffer {
  const chunks: Buffer[] = []
  let length = 0
  for (const chunk of readChunks(path)) {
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

export async function writeChunks(path: string, chunks: AsyncIterable<Buffer>): Promise<void> {
  asUser(() => fs.mkdirSync(dirname(absolute(path)), { recursive: true }))
  using file = openFile(path, O_WRONLY | O_CREAT | O_TRUNC)
  for await (const chunk of chunks) fs.writeFileSync(file.fd, chunk)
}

/** Opens regular files only, and without blocking: a FIFO would otherwise hang the agent. */
function openFile(path: string, flags: number): { fd: number } & Disposable {
  const fd = asUser(() => fs.openSync(absolute(path), flags | O_NONBLOCK))
  const type = typeOf(fs.fstatSync(fd))
  if (type === 'file') return { fd, [Symbol.dispose]: () => fs.closeSync(fd) }
  fs.closeSync(fd)
  const what = type === 'directory' ? 'a folder' : 'not a regular file'
  throw new HutchError('invalid_argument', `${path} is ${what}.`, 'Name a file.')
}

function typeOf(stat: fs.Stats): FileEntry['type'] {
  if (stat.isFile()) return 'file'
  if (stat.isDirectory()) return 'directory'
  return stat.isSymbolicLink() ? 'symlink' : 'other'
}
