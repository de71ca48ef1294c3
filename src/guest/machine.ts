import { chmodSync, chownSync, closeSync, mkdirSync, openSync, readlinkSync, writeFileSync } from 'node:fs'
import { basename } from 'node:path'
import { WORKSPACE } from '../protocol/workspace.js'
import * as linux from './linux.js'
import { ACCOUNTS } from './users.js'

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
 * The machine boots, and is saved, with the runtime as its root and the second disk unplugged. One snapshot therefore
 * serves every disk, fresh or used, of any template and size.
 */
export class Machine {
  readonly #diskDevice: string

  constructor() {
    this.#diskDevice = basename(readlinkSync('/sys/block/vdb/device'))
    writeFileSync(`${BLOCK_DRIVER}/unbind`, this.#diskDevice)
  }

  start({ nowMs, hostname, sudo, entropy }: StartOptions): void {
    linux.setClock(nowMs)
    const random = openSync('/dev/urandom', 'w')
    linux.reseed(random, entropy)
    closeSync(random)
    linux.setHostname(hostname)

    writeFileSync(`${BLOCK_DRIVER}/bind`, this.#diskDevice)
    // Without set-user-id programs there is no way up from `user`, whatever the template's sudoers say.
    const flags = linux.MS_NOATIME | (sudo ? 0 : linux.MS_NOSUID)
    linux.mount('/dev/vdb', NEW_ROOT, 'ext4', flags, 'noinit_itable,no_prefetch_block_bitmaps')
    enterRoot()
    for (const folder of [ACCOUNTS.user.home, WORKSPACE]) {
      if (mkdirSync(folder, { recursive: true })) chownSync(folder, ACCOUNTS.user.uid, ACCOUNTS.user.gid)
    }
    if (mkdirSync('/tmp', { recursive: true })) chmodSync('/tmp', 0o1777)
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
