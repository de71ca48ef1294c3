import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import type { Job } from './image-cache.js'
import { type Requirement, requireProgram, runProgram } from './programs.js'

export const QEMU_IMG = { program: 'qemu-img', package: 'qemu-utils' }
const MKE2FS = { program: 'mke2fs', package: 'e2fsprogs' }
const FAKEROOT = { program: 'fakeroot', package: 'fakeroot' }
export const DISK_REQUIREMENTS: Requirement[] = [QEMU_IMG, MKE2FS, FAKEROOT]

// One fakeroot session lets the owners and set-user-id bits of the archive reach the file system without root.
const FORMAT = `set -e
archive=$1 tree=$2; shift 2
tar --extract --numeric-owner --preserve-permissions --anchored --exclude='./dev/*' -f "$archive" -C "$tree"
"$@"`

export interface DiskOptions {
  sizeMiB: number
  /** A disk that is only ever read needs no journal. */
  journal: boolean
  scratch: string
}

/** Makes `disk`, an ext4 file system in a qcow2 file, from a tar archive. */
export async function diskFromArchive(archive: string, disk: string, options: DiskOptions, job: Job): Promise<void> {
  const tree = join(options.scratch, 'disk-tree')
  const raw = join(options.scratch, 'disk.raw')
  await mkdir(tree, { mode: 0o755 })
  const mke2fs = [
    ...[requireProgram(MKE2FS), '-q', '-t', 'ext4', '-b', '4096', '-m', '1', '-E', 'root_owner=0:0'],
    ...(options.journal ? [] : ['-O', '^has_journal']),
    ...['-d', tree, raw, `${options.sizeMiB}M`],
  ]
  await runProgram(requireProgram(FAKEROOT), ['sh', '-c', FORMAT, 'sh', archive, tree, ...mke2fs], job)
  await runProgram(requireProgram(QEMU_IMG), ['convert', '-f', 'raw', '-O', 'qcow2', raw, disk], job)
}
