import { existsSync } from 'node:fs'
import { chmod, mkdir, rename, rmdir } from 'node:fs/promises'
import { join } from 'node:path'
import { lock, tryLock } from '../../store/lock.js'
import { namesIn, type Removal } from '../../templates/disk-usage.js'
import type { Job } from '../../templates/image-cache.js'
import { type Image, ROOT_ARCHIVE } from '../../templates/manifest.js'
import { emptyAsGuestRoot, guestDiskUsage, runAsGuestRoot } from './guest-root.js'
import { hasUsers, type IdMap } from './ids.js'

/** An image's files are in `root` in this folder, for as long as it is not disposed. */
export interface Tree extends Disposable {
  folder: string
}

const NAME = /^(\w{16})-(\d+)-(\d+)-(\d+)(?=(\.part)?$)/

/** Images unpacked for a range of ids. Any number of daemons may share them. */
export class Trees {
  constructor(private readonly folder: string) {}

  async use(image: Image, ids: IdMap, job: Job): Promise<Tree> {
    const folder = join(this.folder, `${image.digest.slice(0, 16)}-${ids.uid}-${ids.gid}-${ids.count}`)
    // Closed to other users, who could otherwise run a template's set-user-id programs.
    await mkdir(this.folder, { recursive: true, mode: 0o700 })
    const inUse = await lock(`${folder}.lock`, job.signal, () => {}, 'shared')
    try {
      if (!existsSync(folder)) await unpack(image, ids, folder, job)
      return { folder, [Symbol.dispose]: () => inUse[Symbol.dispose]() }
    } catch (error) {
      inUse[Symbol.dispose]()
      throw error
    }
  }

  /** Removes those that no sandbox runs on, unless they are of one of `kept`. */
  async prune(kept: Image[]): Promise<Removal[]> {
    const removed: Removal[] = []
    for (const name of await namesIn(this.folder)) {
      const [stem, digest = '', uid, gid, count] = NAME.exec(name) ?? []
      if (!stem || (name === stem && kept.some((image) => image.digest.startsWith(digest)))) continue
      using unused = tryLock(join(this.folder, `${stem}.lock`), 'exclusive')
      if (!unused) continue
      const ids = { uid: Number(uid), gid: Number(gid), count: Number(count) }
      // Half a tree must not pass for a whole one.
      const part = join(this.folder, `${stem}.part`)
      if (name === stem && !existsSync(part)) await rename(join(this.folder, name), part)
      if (!existsSync(part)) continue
      removed.push({ what: `unpacked image ${digest}`, bytes: await guestDiskUsage(ids, part) })
      await emptyAsGuestRoot(ids, part)
      await rmdir(part)
    }
    return removed
  }
}

async function unpack(image: Image, ids: IdMap, folder: string, job: Job): Promise<void> {
  using _ = await lock(`${folder}.lock`, job.signal, () => {})
  if (existsSync(folder)) return
  job.onProgress({ level: 'step', text: 'Unpacking an image (once, a few seconds)' })
  const part = `${folder}.part`
  await mkdir(part, { recursive: true })
  await chmod(part, 0o777)
  const owners = hasUsers(ids) ? '--numeric-owner' : '--no-same-owner'
  const source = `cd -P /proc/self/fd/5; rm -rf root; mkdir root
    tar --extract --preserve-permissions ${owners} --anchored --exclude='./dev/*' -C root -f - <&6; sync -f root`
  await runAsGuestRoot({ ids, paths: [part, join(image.folder, ROOT_ARCHIVE)], source })
  await rename(part, folder)
}
