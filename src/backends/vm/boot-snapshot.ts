import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createWriteStream } from 'node:fs'
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { resetError } from '../../protocol/channel.js'
import { NO_NETWORK } from '../../protocol/network-api.js'
import { guestOperations } from '../../protocol/operations.js'
import { Peer } from '../../protocol/peer.js'
import type { Recipe } from '../../templates/image-cache.js'
import { hostIdentity } from './accelerator.js'
import { commandLine, type Hardware } from './command-line.js'
import { Qemu, type Runner } from './qemu.js'
import { MEMORY_FILES } from './saved-memory.js'

export const BOOT_MS = 180_000

/** A machine saved just after boot, with its agent waiting and no sandbox's disk mounted. Every sandbox starts as it. */
export function snapshotRecipe(hardware: Hardware, runner: Runner): Recipe {
  const runtime = { ...hardware.runtime, folder: '/' }
  const { args } = commandLine({ hardware: { ...hardware, runtime }, memory: { kind: 'fresh' } })
  return {
    name: 'snapshot',
    title: `a snapshot of the booted guest with ${hardware.memoryMiB} MiB (once)`,
    inputs: [args, hardware.qemu, runtime.digest, hostIdentity()],
    hasAgent: true,
    async build({ out }, { signal }) {
      const path = join(out, MEMORY_FILES.memory)
      await writeFile(path, '')
      // The cache's own path may be too long for a socket.
      const scratch = await mkdtemp('/tmp/hutch-')
      let qemu: Qemu | undefined
      try {
        qemu = await Qemu.start({ ...runner, hardware, scratch, memory: { kind: 'recorded', path } }, BOOT_MS, signal)
        const saved = save(qemu, join(scratch, 'state'), join(out, MEMORY_FILES.state))
        await qemu.process.expect('The guest was not saved', saved, BOOT_MS, signal)
      } finally {
        await qemu?.stop()
        await rm(scratch, { recursive: true })
      }
    },
  }
}

async function save({ transport, monitor }: Qemu, socket: string, statePath: string): Promise<void> {
  const role = { side: 'host', epoch: 1 } as const
  const guest = new Peer(transport, { role, calls: guestOperations, serves: {}, handlers: () => ({}) })
  await guest.call('machine.warm', null)
  // The first calls of every sandbox, so that the agent has compiled them. "(none)" is the name that it has already.
  const awakening = { nowMs: Date.now(), hostname: '(none)', sudo: false, cwd: '/', envs: {}, network: NO_NETWORK }
  for (let round = 0; round < 8; round++) {
    await guest.call('machine.resume', awakening, { input: [{ head: null, body: randomBytes(64) }] })
    await guest.call('commands.start', { command: 'echo warm', stdin: false, timeoutMs: BOOT_MS })
  }
  // Once the guest has answered this, it is not stopped in the middle of a frame.
  await guest.channel.renew(0, resetError(), { quiet: true })
  await monitor.execute('stop')

  const server = createServer().listen(socket).unref()
  try {
    await once(server, 'listening')
    const received = once(server, 'connection').then(([state]) => pipeline(state, createWriteStream(statePath)))
    await Promise.all([monitor.migrate('migrate', `unix:${socket}`), received])
  } finally {
    server.close()
  }
}
