import { closeSync, ftruncateSync, openSync, readSync, writeSync } from 'node:fs'

const CLUSTER = 65_536

/** The header, the refcount table, one refcount block and the L1 table. Any write makes a file longer than this. */
export const EMPTY_QCOW2_BYTES = 4 * CLUSTER

/** Makes `path` an empty qcow2 disk of up to 4 TiB, keeping its inode. qemu-img takes 15 ms to do the same. */
export function writeEmptyQcow2(path: string, sizeMiB: number): void {
  const header = Buffer.alloc(104)
  header.write('QFI\xfb', 0, 'latin1')
  header.writeUInt32BE(3, 4) // version
  header.writeUInt32BE(Math.log2(CLUSTER), 20)
  header.writeBigUInt64BE(BigInt(sizeMiB) << 20n, 24)
  header.writeUInt32BE(Math.ceil(sizeMiB / 512), 36) // entries of the L1 table
  header.writeBigUInt64BE(BigInt(3 * CLUSTER), 40) // the L1 table
  header.writeBigUInt64BE(BigInt(CLUSTER), 48) // the refcount table
  header.writeUInt32BE(1, 56) // its clusters
  header.writeUInt32BE(4, 96) // 16-bit refcounts
  header.writeUInt32BE(header.length, 100)
  const refcountTable = Buffer.alloc(8)
  refcountTable.writeBigUInt64BE(BigInt(2 * CLUSTER))
  const refcounts = Buffer.of(0, 1, 0, 1, 0, 1, 0, 1)

  const fd = openSync(path, 'w')
  try {
    ftruncateSync(fd, EMPTY_QCOW2_BYTES)
    for (const [cluster, bytes] of [header, refcountTable, refcounts].entries()) {
      writeSync(fd, bytes, 0, bytes.length, cluster * CLUSTER)
    }
  } finally {
    closeSync(fd)
  }
}

/** In MiB, as its guest sees it. */
export function sizeOfQcow2(path: string): number {
  const [fd, size] = [openSync(path, 'r'), Buffer.alloc(8)]
  try {
    readSync(fd, size, 0, size.length, 24)
    return Number(size.readBigUInt64BE() >> 20n)
  } finally {
    closeSync(fd)
  }
}

/** A chain of files, lowest first. Backing files are named here, so QEMU never follows a name that it finds in a disk. */
export function chainOf(paths: string[], writable = false): object | null {
  const filename = paths.at(-1)
  if (!filename) return null
  const access = writable ? { discard: 'unmap' } : { 'read-only': true }
  return { driver: 'qcow2', file: { driver: 'file', filename }, backing: chainOf(paths.slice(0, -1)), ...access }
}
