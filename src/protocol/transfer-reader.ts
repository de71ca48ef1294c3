import * as fs from 'node:fs'
import { join } from 'node:path'
import { HutchError } from './errors.js'
import type { TransferPart } from './file-schemas.js'
import { MAX_PAYLOAD_BYTES } from './frames.js'
import type { Packet } from './packets.js'

const { O_RDONLY, O_NONBLOCK } = fs.constants
const FIRST_CHUNK_BYTES = 64 * 1024
/** Enough to find the end, and small enough to come from Node's pool. */
const LAST_CHUNK_BYTES = 4000
const EMPTY = Buffer.alloc(0)

/** Tells which of a folder's paths to pass over. */
type Skip = (path: string, isFolder: boolean) => boolean

/** A file or folder as packets, for a `TransferWriter`. A symlink is followed only if it is `root` itself. */
export function* readTransfer(root: string, skip?: Skip): Generator<Packet<TransferPart>> {
  const stat = fs.statSync(root)
  if (!stat.isFile() && !stat.isDirectory()) {
    throw new HutchError('invalid_argument', `${root} is neither a file nor a folder.`, 'Name one that is.')
  }
  yield* visit(root, '', stat, skip)
}

function* visit(full: string, path: string, stat: fs.Stats | undefined, skip?: Skip): Generator<Packet<TransferPart>> {
  const bare = (head: TransferPart): Packet<TransferPart> => ({ head, body: EMPTY })
  if (!stat) yield bare({ type: 'left-out', path, reason: 'it has gone, or its name is not valid UTF-8' })
  else if (stat.isFile()) yield* readFile(full, path, stat)
  else if (stat.isSymbolicLink()) yield bare({ type: 'symlink', path, target: fs.readlinkSync(full) })
  else if (!stat.isDirectory()) yield bare({ type: 'left-out', path, reason: 'it is a socket, a pipe or a device' })
  else {
    yield bare({ type: 'directory', path, mode: stat.mode & 0o777 })
    for (const name of fs.readdirSync(full).sort()) {
      const [child, childPath] = [join(full, name), path ? `${path}/${name}` : name]
      const childStat = fs.lstatSync(child, { throwIfNoEntry: false })
      if (!skip?.(childPath, childStat?.isDirectory() ?? false)) yield* visit(child, childPath, childStat, skip)
    }
  }
}

function* readFile(full: string, path: string, { mode, mtimeMs }: fs.Stats): Generator<Packet<TransferPart>> {
  const fd = fs.openSync(full, O_RDONLY | O_NONBLOCK)
  try {
    const chunks = chunksOf(fd)
    let body = chunks.next().value ?? EMPTY
    for (let first = true; first || body.length > 0; first = false) {
      const next = chunks.next().value ?? EMPTY
      const more = next.length > 0
      yield { head: first ? { type: 'file', path, mode: mode & 0o777, mtimeMs, more } : { type: 'data', more }, body }
      body = next
    }
  } finally {
    fs.closeSync(fd)
  }
}

/** The bytes of an open file. Chunks are small until one is filled, so that a small file costs little memory. */
export function* chunksOf(fd: number): Generator<Buffer, undefined> {
  for (let size = FIRST_CHUNK_BYTES; ; ) {
    const chunk = Buffer.allocUnsafe(size)
    const length = fs.readSync(fd, chunk)
    if (length === 0) return
    size = length === size ? MAX_PAYLOAD_BYTES : LAST_CHUNK_BYTES
    yield chunk.subarray(0, length)
  }
}
