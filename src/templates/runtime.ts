// The runtime: kernel, init, agent, its Node and its tools. It is the same, and read-only, under every template.
import { readdirSync, readFileSync } from 'node:fs'
import { copyFile, cp, mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { basename, join } from 'node:path'
import { sha256 } from '../store/blobs.js'
import { hostArchitecture } from './architecture.js'
import { extractPackages, SUITE } from './debian.js'
import type { ImageCache, Recipe } from './image-cache.js'
import { initramfs } from './initramfs.js'
import { ROOT_ARCHIVE } from './manifest.js'
import { runProgram } from './programs.js'

export const BOOT_FILES = { kernel: 'vmlinuz', initramfs: 'initramfs.cpio' } as const

const SYSTEM_ARCHIVE = 'system.tar'

/** What the workspace needs, each after those that it depends on. */
const MODULES = ['lib/libcrc32c.ko.xz', 'fs/erofs/erofs.ko.xz', 'fs/overlayfs/overlay.ko.xz']

/** In the initramfs: reach the runtime's disk. */
const FIRST_INIT = `#!/busybox sh
set -e
/busybox mount -t devtmpfs dev /dev
/busybox insmod /virtio_blk.ko.xz
/busybox mount -t ext4 -o ro /dev/vda /runtime
/busybox mount -o move /dev /runtime/dev
exec /busybox switch_root /runtime /init
`

/** On the runtime's disk. It stays as process 1, since a waiting shell reaps orphans and Node does not. */
const INIT = `#!/usr/bin/busybox sh
set -e
export PATH=/usr/bin
busybox mount -t proc -o nosuid,nodev proc /proc
busybox mount -t sysfs -o nosuid,nodev sys /sys
busybox mount -t cgroup2 -o nosuid,nodev,favordynmods cgroup /sys/fs/cgroup
busybox mount -t tmpfs -o nosuid,nodev,mode=755 run /run
busybox mkdir /dev/pts /dev/shm
busybox mount -t devpts -o nosuid,gid=5,mode=620 devpts /dev/pts
busybox mount -t tmpfs -o nosuid,nodev shm /dev/shm
busybox ln -s /proc/self/fd /dev/fd
busybox ln -s fd/0 /dev/stdin
busybox ln -s fd/1 /dev/stdout
busybox ln -s fd/2 /dev/stderr
for module in ${MODULES.map((path) => basename(path)).join(' ')}; do busybox insmod /modules/$module; done
busybox ip link set lo up
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
echo 200 > /proc/sys/vm/dirty_expire_centisecs
echo 100 > /proc/sys/vm/dirty_writeback_centisecs
echo -1000 > /proc/self/oom_score_adj
# Memory that was given back would have to be faulted in again, and code that was dropped compiled again.
# Each thread and each arena makes every fork slower.
export MALLOC_ARENA_MAX=1 MALLOC_MMAP_THRESHOLD_=4194304 MALLOC_TRIM_THRESHOLD_=67108864
node --v8-pool-size=1 --max-semi-space-size=4 --no-flush-bytecode --no-memory-reducer --no-lazy-feedback-allocation \\
  $AGENT_FLAGS /agent/agent.mjs vm
exit 1
`

/** What the runtime takes from Debian. It is cached apart, so that a new agent downloads nothing. */
export function systemRecipe(): Recipe {
  const { debian, cpu } = hostArchitecture()
  const packages = [`linux-image-cloud-${debian}`, 'busybox-static', 'nodejs', 'ripgrep']
  const kept = [
    'modules',
    'usr/bin/busybox',
    'usr/bin/node',
    'usr/bin/rg',
    `usr/lib/${cpu}-linux-gnu`,
    'usr/share/nodejs',
  ]
  return {
    name: 'system',
    title: 'the guest kernel and Node (once, about 20 s)',
    inputs: { SUITE, packages, kept, MODULES, FIRST_INIT },
    hasAgent: false,
    async build({ out, scratch }, job) {
      const tree = join(scratch, 'tree')
      await extractPackages(packages, tree, job)
      const [version] = await readdir(join(tree, 'usr/lib/modules'))
      const modules = join(tree, `usr/lib/modules/${version}/kernel`)
      for (const path of MODULES) await cp(join(modules, path), join(tree, 'modules', basename(path)))
      await copyFile(join(tree, `boot/vmlinuz-${version}`), join(out, BOOT_FILES.kernel))
      await writeFile(
        join(out, BOOT_FILES.initramfs),
        initramfs([
          { path: 'dev' },
          { path: 'runtime' },
          { path: 'init', bytes: Buffer.from(FIRST_INIT) },
          { path: 'busybox', bytes: await readFile(join(tree, 'usr/bin/busybox')) },
          { path: 'virtio_blk.ko.xz', bytes: await readFile(join(modules, 'drivers/block/virtio_blk.ko.xz')) },
        ]),
      )
      await runProgram('tar', ['-cf', join(out, SYSTEM_ARCHIVE), '--exclude=gconv', '-C', tree, ...kept], job)
    },
  }
}

/** `agentFolder` has the bundled guest agent and its code kernels. */
export function runtimeRecipe(cache: ImageCache, agentFolder: string): Recipe {
  const { cpu, loader, koffi } = hostArchitecture()
  const addon = createRequire(import.meta.url).resolve(`koffi/build/koffi/${koffi}/koffi.node`)
  const paths = [
    addon,
    ...readdirSync(agentFolder)
      .sort()
      .map((name) => join(agentFolder, name)),
  ]
  const agent = paths.map((path) => ({ name: basename(path), bytes: readFileSync(path) }))
  const libraries = `usr/lib/${cpu}-linux-gnu`
  const links = {
    libraries,
    loader: `${libraries}/${loader}`,
    lib: 'usr/lib',
    bin: 'usr/bin',
    'usr/bin/sh': 'busybox',
    lib64: libraries,
    [`usr/lib/${loader}`]: `${cpu}-linux-gnu/${loader}`,
  }
  const system = systemRecipe()
  return {
    name: 'runtime',
    title: 'the guest runtime',
    inputs: { system: system.inputs, INIT, links, agent: agent.map(({ name, bytes }) => [name, sha256(bytes)]) },
    hasAgent: true,
    async build({ out, scratch }, job) {
      const { folder } = await cache.obtain(system, job)
      for (const name of Object.values(BOOT_FILES)) await cp(join(folder, name), join(out, name))

      const tree = join(scratch, 'tree')
      for (const name of ['agent', 'dev', 'mnt', 'proc', 'run', 'sys'])
        await mkdir(join(tree, name), { recursive: true })
      await runProgram('tar', ['-xf', join(folder, SYSTEM_ARCHIVE), '-C', tree], job)
      for (const [path, target] of Object.entries(links)) await symlink(target, join(tree, path))
      await writeFile(join(tree, 'init'), INIT, { mode: 0o755 })
      for (const { name, bytes } of agent) await writeFile(join(tree, 'agent', name), bytes)

      const archive = join(out, ROOT_ARCHIVE)
      await runProgram('tar', ['-cf', archive, '--owner=0', '--group=0', '--mode=a+rX,go-w', '-C', tree, '.'], job)
    },
  }
}
