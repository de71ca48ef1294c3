import { chmodSync, chownSync, closeSync, mkdirSync, openSync, readlinkSync, writeFileSync } from 'node:fs'
import { basename } from 'node:path'
import { WORKSPACE } from '../protocol/workspace.js'
import * as linux from './linux.js'
import { ACCOUNTS } from './users.js'
import { mountWorkspace } from './workspace.js'

/** Where the read-only runtime is found once the sandbox's own disk is the root. */
export const RUNTIME = '/run/hutch'

const BLOCK_DRIVER = '/sys/bus/virtio/drivers/virtio_blk'
const NEW_ROOT = '/mnt'

export interface StartOptions {
  nowMs: number
  hostname: string
  sudo: boolean
  entropy: Buffer
}

/**
 * The machine boots, and is saved, with the runtime as its root and its other disks unplugged. One snapshot therefore
 * serves every disk, fresh or used, of any template and size.
 */
export class Machine {
  readonly #plugRoot = unplug('vdb')
  readonly #plugSource = unplug('vdc')
  #mountFlags = 0
  #hasWorkspace = false

  start({ nowMs, hostname, sudo, entropy }: StartOptions): void {
    linux.setClock(nowMs)
    const random = openSync('/dev/urandom', 'w')
    linux.reseed(random, entropy)
    closeSync(random)
    linux.setHostname(hostname)

    // Without set-user-id programs there is no way up from `user`, whatever the template's sudoers say.
    this.#mountFlags = linux.MS_NOATIME | (sudo ? 0 : linux.MS_NOSUID)
    linux.mount(this.#plugRoot(), NEW_ROOT, 'ext4', this.#mountFlags, 'noinit_itable,no_prefetch_block_bitmaps')
    enterRoot()
    for (const folder of [ACCOUNTS.user.home, WORKSPACE]) {
      if (mkdirSync(folder, { recursive: true })) chownSync(folder, ACCOUNTS.user.uid, ACCOUNTS.user.gid)
    }
    if (mkdirSync('/tmp', { recursive: true })) chmodSync('/tmp', 0o1777)
  }

  /** Safe to repeat. */
  mountWorkspace(): void {
    if (!this.#hasWorkspace) mountWorkspace(this.#plugSource(), this.#mountFlags)
    this.#hasWorkspace = true
  }
}

/** Returns a function that plugs the disk in again, and gives its device. Plugged in order, disks keep their names. */
function unplug(disk: string): () => string {
  const device = basename(readlinkSync(`/sys/block/${disk}/device`))
  writeFileSync(`${BLOCK_DRIVER}/unbind`, device)
  return () => {
    writeFileSync(`${BLOCK_DRIVER}/bind`, device)
    return `/dev/${disk}`
  }
}

function enterRoot(): void {
  for (const folder of ['/dev', '/proc', '/sys', '/run']) {
    mkdirSync(NEW_ROOT + folder, { recursive: true })
    linux.mount(folder, NEW_ROOT + folder, null, linux.MS_MOVE, null)
  }
  mkdirSync(NEW_ROOT + RUNTIME)
  linux.pivotRoot(NEW_ROOT, NEW_ROOT + RUNTIME)
  process.chdir('/')
}
