import { copyFile, mkdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import type { ImageCache, Job, Recipe } from '../../templates/image-cache.js'
import { ROOT_ARCHIVE } from '../../templates/manifest.js'
import { type Requirement, requireProgram, runProgram } from '../../templates/programs.js'
import { BOOT_FILES } from '../../templates/runtime.js'

export const RUNTIME_DISK = 'runtime.qcow2'
export const TEMPLATE_DISK = 'root.qcow2'

const USUAL_MIB = 8192
const SMALLEST_MIB = 1024

/** How much more a file system takes than an archive of its files. */
const SLACK = 1.3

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

/** All that QEMU needs of the runtime. */
export function runtimeDiskRecipe(cache: ImageCache, runtime: Recipe): Recipe {
  return {
    name: 'runtime-disk',
    title: "the runtime's disk",
    inputs: runtime.inputs,
    hasAgent: true,
    async build({ out, scratch }, job) {
      const { folder } = await cache.obtain(runtime, job)
      for (const name of Object.values(BOOT_FILES)) await copyFile(join(folder, name), join(out, name))
      const options = { sizeMiB: 512, journal: false, scratch }
      await diskFromArchive(join(folder, ROOT_ARCHIVE), join(out, RUNTIME_DISK), options, job)
    },
  }
}

export function readOnlyDiskRecipe(cache: ImageCache, files: Recipe): Recipe {
  return {
    name: `${files.name}-disk`,
    title: `a disk of ${files.name} (once)`,
    inputs: files.inputs,
    hasAgent: false,
    async build({ out, scratch }, job) {
      const archive = join((await cache.obtain(files, job)).folder, ROOT_ARCHIVE)
      const sizeMiB = Math.ceil(((await stat(archive)).size * SLACK) / 2 ** 20) + 512
      await diskFromArchive(archive, join(out, TEMPLATE_DISK), { sizeMiB, journal: false, scratch }, job)
    },
  }
}

/** A guest can grow its file system and cannot shrink it. Two sizes serve every limit, and the usual one costs no time.
 * An image that is too large for its size gets what it needs. */
export function templateDiskRecipe(cache: ImageCache, template: Recipe, diskMiB: number): Recipe {
  const sizeMiB = diskMiB < USUAL_MIB ? SMALLEST_MIB : USUAL_MIB
  return {
    name: `${template.name}-disk`,
    title: `a disk of ${template.name === 'image' ? template.title : `the ${template.name} template`} (once, up to 30 s)`,
    inputs: [template.inputs, sizeMiB],
    hasAgent: false,
    async build({ out, scratch }, job) {
      const archive = join((await cache.obtain(template, job)).folder, ROOT_ARCHIVE)
      const neededGiB = Math.ceil(((await stat(archive)).size * SLACK) / 2 ** 30)
      const options = { sizeMiB: Math.max(sizeMiB, neededGiB * 1024), journal: true, scratch }
      await diskFromArchive(archive, join(out, TEMPLATE_DISK), options, job)
    },
  }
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
