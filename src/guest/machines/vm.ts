import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statfsSync,
  writeFileSync,
} from 'node:fs'
import { freemem, hostname, totalmem } from 'node:os'
import { basename } from 'node:path'
import { HARNESS, RUNTIME } from '../../protocol/workspace.js'
import * as linux from '../linux.js'
import { setUpCgroups } from '../processes/cgroup-tree.js'
import { busybox } from '../processes/programs.js'
import { runProcess } from '../processes/run.js'
import { mountOverlay } from '../workspace/overlay.js'
import { type Machine, type StartOptions, TICK_MS, type Usage } from './machine.js'
import { openPort } from './port.js'

const BLOCK_DRIVER = '/sys/bus/virtio/drivers/virtio_blk'
const BOOT_ID = '/run/boot_id'
const NEW_ROOT = '/mnt'

/**
 * A VM boots, and is saved, with the runtime as its root and its other disks unplugged. One snapshot therefore serves
 * every disk, fresh or used, of any template and size.
 */
export async function vmMachine(): Promise<Machine> {
  const plugRoot = unplug('vdb')
  const plugSource = unplug('vdc')
  const plugHarness = existsSync('/sys/block/vde') ? unplug('vde') : undefined
  let started = false
  let mountFlags = 0
  setUpCgroups()

  return {
    transport: await openPort({ endsWithHost: () => started }),
    async start({ sudo, ...options }) {
      started = true
      awaken(options)

      // Without set-user-id programs there is no way up from `user`, whatever the template's sudoers say.
      mountFlags = linux.MS_NOATIME | (sudo ? 0 : linux.MS_NOSUID)
      linux.mount(plugRoot(), NEW_ROOT, 'ext4', mountFlags, 'noinit_itable,no_prefetch_block_bitmaps')
      enterRoot()
      fillDisk('vdb')
      if (!plugHarness) return
      mkdirSync(HARNESS)
      linux.mount(plugHarness(), HARNESS, 'ext4', linux.MS_RDONLY | linux.MS_NOSUID, null)
    },
    async freeze() {
      // Most of the work, off the main thread.
      await linux.sync()
      setFrozen(true)
    },
    resume(options) {
      setFrozen(false)
      const isCopy = hostname() !== options.hostname
      awaken(options)
      if (isCopy) renewBootId()
    },
    async claimAddress(address) {
      // It fails if the address is there already.
      await runProcess(busybox('ip', 'address', 'add', address, 'dev', 'lo'), { user: 'root', cwd: '/', timeoutMs: 0 })
    },
    openWorkspace: async (options) => mountOverlay(plugSource(), mountFlags, options),
    sync: linux.sync,
    usage,
  }
}

function awaken({ nowMs, hostname, entropy }: Omit<StartOptions, 'sudo'>): void {
  linux.setClock(nowMs)
  const random = openSync('/dev/urandom', 'w')
  linux.reseed(random, entropy)
  closeSync(random)
  linux.setHostname(hostname)
}

function setFrozen(frozen: boolean): void {
  const root = openSync('/', 'r')
  try {
    linux.setFrozen(root, frozen)
  } finally {
    closeSync(root)
  }
}

/** Programs tell one boot from another by it, and the kernel has no way to change it. */
function renewBootId(): void {
  const isBound = existsSync(BOOT_ID)
  writeFileSync(BOOT_ID, readFileSync('/proc/sys/kernel/random/uuid'), { mode: 0o444 })
  if (!isBound) linux.mount(BOOT_ID, '/proc/sys/kernel/random/boot_id', null, linux.MS_BIND, null)
}

/** Returns a function that plugs the disk in again, and gives its device, which has the first name that is free. */
function unplug(disk: string): () => string {
  const device = basename(readlinkSync(`/sys/block/${disk}/device`))
  writeFileSync(`${BLOCK_DRIVER}/unbind`, device)
  return () => {
    writeFileSync(`${BLOCK_DRIVER}/bind`, device)
    return `/dev/${readdirSync(`${BLOCK_DRIVER}/${device}/block`)[0]}`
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

/** Grows the root file system to the size of its disk. If it has that size already, this does nothing. */
function fillDisk(disk: string): void {
  const sectors = Number(readFileSync(`/sys/block/${disk}/size`, 'utf8'))
  const root = openSync('/', 'r')
  linux.resizeExt4(root, (sectors * 512) / statfsSync('/').bsize)
  closeSync(root)
}

function usage(): Usage {
  const [user = 0, nice = 0, system = 0] = readFileSync('/proc/stat', 'utf8').split(/ +/, 4).slice(1).map(Number)
  const { blocks, bfree, bsize } = statfsSync('/')
  return {
    cpuMs: (user + nice + system) * TICK_MS,
    memoryBytes: totalmem() - freemem(),
    diskBytes: (blocks - bfree) * bsize,
  }
}
