// A guest's memory is a private mapping of a file. Only the pages that it has written differ from that file, and the
// kernel knows which. QEMU's own ways of saving memory read all of it.
import { closeSync, openSync, readFileSync, readSync, writeSync } from 'node:fs'
import { setImmediate as breathe } from 'node:timers/promises'

const MAX_RUN_BYTES = 4 * 1024 * 1024

/** In the last byte of an entry of /proc/PID/pagemap. */
const [PRESENT, SWAPPED, OF_A_FILE] = [0x80, 0x40, 0x20]

export interface Mapping {
  pid: number
  address: number
  bytes: number
}

/** Writes the pages that a stopped process has changed into `path`, each at its own offset. */
export async function writeDirtyPages({ pid, address, bytes }: Mapping, path: string): Promise<void> {
  using pagemap = openFile(`/proc/${pid}/pagemap`, 'r')
  using memory = openFile(`/proc/${pid}/mem`, 'r')
  using image = openFile(path, 'r+')
  const pageBytes = Number(/KernelPageSize: *(\d+)/.exec(readFileSync('/proc/self/smaps', 'latin1'))?.[1]) * 1024
  const entries = Buffer.allocUnsafe((MAX_RUN_BYTES / pageBytes) * 8)
  const run = Buffer.allocUnsafe(MAX_RUN_BYTES)

  for (let block = 0; block < bytes; block += MAX_RUN_BYTES) {
    const pages = Math.min(MAX_RUN_BYTES, bytes - block) / pageBytes
    readExactly(pagemap.fd, entries, pages * 8, ((address + block) / pageBytes) * 8)
    const isDirty = (page: number): boolean => {
      const flags = page < pages ? (entries[page * 8 + 7] ?? 0) : 0
      return (flags & (PRESENT | SWAPPED)) !== 0 && (flags & OF_A_FILE) === 0
    }
    for (let first = 0, end = 0; first < pages; first = end + 1) {
      for (end = first; isDirty(end); ) end++
      const [offset, length] = [block + first * pageBytes, (end - first) * pageBytes]
      if (length > 0) readExactly(memory.fd, run, length, address + offset)
      for (let at = 0; at < length; ) at += writeSync(image.fd, run, at, length - at, offset + at)
    }
    await breathe()
  }
}

/** The last in the line of a process's children that runs `program`. */
export function findDescendant(pid: number, program: string): number | undefined {
  if (readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(`${program}\0`)) return pid
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean)
  return children.map((child) => findDescendant(Number(child), program)).find(Boolean)
}

function readExactly(fd: number, buffer: Buffer, length: number, position: number): void {
  if (readSync(fd, buffer, 0, length, position) !== length) throw new Error('The machine has gone.')
}

function openFile(path: string, flags: string): { fd: number } & Disposable {
  const fd = openSync(path, flags)
  return { fd, [Symbol.dispose]: () => closeSync(fd) }
}
