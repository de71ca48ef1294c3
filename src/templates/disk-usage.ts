import { lstat, readdir, rm } from 'node:fs/promises'
import { basename, join } from 'node:path'
import type { PruneReport } from '../protocol/api.js'

export type Removal = PruneReport['removed'][number]

/** What removing `path` would free. A file that has another name elsewhere frees nothing. */
export async function diskUsage(path: string): Promise<number> {
  const stat = await lstat(path).catch(() => undefined)
  if (!stat?.isDirectory()) return stat?.nlink === 1 ? stat.blocks * 512 : 0
  const sizes = await Promise.all((await namesIn(path)).map((name) => diskUsage(join(path, name))))
  return sizes.reduce((sum, size) => sum + size, stat.blocks * 512)
}

export async function removeCounting(path: string, kind: string): Promise<Removal> {
  const bytes = await diskUsage(path)
  await rm(path, { recursive: true, force: true })
  return { what: `${kind} ${basename(path).slice(0, 40)}`, bytes }
}

/** A folder that does not exist holds nothing. */
export const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => [])
