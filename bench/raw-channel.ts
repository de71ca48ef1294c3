import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { Duplex, PassThrough } from 'node:stream'
import { cacheFolder } from '../src/protocol/home.js'
import { NO_NETWORK } from '../src/protocol/network-api.js'
import { guestOperations } from '../src/protocol/operations.js'
import { Peer } from '../src/protocol/peer.js'
import { createCore } from '../src/server/core.js'
import { BASE } from '../src/templates/built-in.js'
import { sample, scratch, timed } from './measure.js'

/** Stops the agent, takes its port with pidfd_getfd, and leaves that to dd. A byte from the host begins each run. */
const takeOver = (mib: number): string => `import ctypes, os, signal, sys, time
agent = os.getppid()
fd = next(int(n) for n in os.listdir(f"/proc/{agent}/fd") if "vport" in os.readlink(f"/proc/{agent}/fd/{n}"))
port = ctypes.CDLL(None).syscall(438, os.pidfd_open(agent), fd, 0)
print(flush=True); time.sleep(1)
os.kill(agent, signal.SIGSTOP)
os.set_blocking(port, True); os.dup2(port, 0); os.dup2(port, 1)
os.execlp("bash", "bash", "-c", """printf .; while read -n 1 way; do
  if [ $way = i ]; then dd of=/dev/null bs=1M count=${mib} iflag=fullblock; printf .; else dd if=/dev/zero bs=1M count=${mib}; fi
done 2>/dev/null""")`

/** The times for `mib` to pass the VM's port each way, with no protocol, no Node in the guest and no disk. */
export async function rawChannel(mib: number): Promise<{ in: number[]; out: number[] }> {
  const home = join(scratch, 'raw')
  mkdirSync(home)
  const { backends, sandboxes, templates, db } = await createCore({
    home,
    cache: cacheFolder(process.env),
    agent: 'dist/agent',
  })
  const job = { signal: new AbortController().signal, onProgress() {} }
  const { record, folder } = await sandboxes.create(
    { template: BASE, role: 'session' },
    { project: 'local', allowsWeakIsolation: true },
    job,
  )
  const machine = await backends.vm.start(
    { ...record, harness: undefined, folder, template: await templates.open(record.templateDigest) },
    job,
  )
  const { transport } = machine
  const [fromGuest, toGuest] = [transport.pipe(new PassThrough()), new PassThrough()]
  toGuest.pipe(transport)
  const role = { side: 'host', epoch: 1 } as const
  const guest = new Peer(Duplex.from({ readable: fromGuest, writable: toGuest }), {
    role,
    calls: guestOperations,
    serves: {},
    handlers: () => ({}),
  })
  const awakening = { nowMs: Date.now(), hostname: 'raw', sudo: true, cwd: '/', envs: {}, network: NO_NETWORK }
  await guest.call('machine.start', awakening, { input: [{ head: null, body: randomBytes(64) }] })
  await new Promise<void>((resolve, reject) => {
    const request = {
      command: 'exec python3 -c "$CODE"',
      user: 'root',
      envs: { CODE: takeOver(mib) },
      timeoutMs: 0,
    } as const
    guest
      .call('commands.start', request, { onOutput: ({ head }) => void (head.type === 'stdout' && resolve()) })
      .catch(reject)
  })
  transport.unpipe()
  toGuest.unpipe()

  async function receive(bytes: number): Promise<void> {
    for await (const chunk of transport.iterator({ destroyOnReturn: false })) {
      bytes -= chunk.length
      if (bytes <= 0) return
    }
  }
  const block = Buffer.alloc(mib * 2 ** 20)
  await receive(1)
  const send = async (): Promise<void> => {
    transport.write('i')
    if (!transport.write(block)) await once(transport, 'drain')
    await receive(1)
  }
  const fetch = (): Promise<void> => {
    transport.write('o')
    return receive(block.length)
  }
  const times = { in: await sample(() => timed(send)), out: await sample(() => timed(fetch)) }
  await machine.stop()
  db.close()
  return times
}
