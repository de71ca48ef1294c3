// How fast bytes pass, and what large transfers cost the daemon.
import { createHash, randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import type { BackendName, Sandbox } from 'hutch'
import { create, daemonInfo, hutch, median, printRow, printTimes, sample, timed } from './measure.js'
import { rawChannel } from './raw-channel.js'

const MIB = 2 ** 20
const FILE_MIB = 64
const LARGE_MIB = 1024

export async function benchFiles(): Promise<void> {
  const raw = await rawChannel(FILE_MIB)
  await using sandbox = await create()
  const bytes = randomBytes(FILE_MIB * MIB)
  const own = {
    in: await sample(() => timed(() => sandbox.files.write('file', bytes))),
    out: await sample(() => timed(() => sandbox.files.readBytes('file'))),
  }
  for (const way of ['in', 'out'] as const) {
    const share = median(raw[way]) / median(own[way])
    printTimes(`vm: ${FILE_MIB} MiB ${way}, raw channel (baseline)`, raw[way])
    printTimes(`vm: a file of ${FILE_MIB} MiB ${way}`, own[way], {
      text: `${(share * 100).toFixed(0)}% (target: 70)`,
      isMet: share >= 0.7,
    })
  }
}

export async function benchDaemonMemory(backend: BackendName): Promise<void> {
  const block = randomBytes(MIB)
  const [sent, received] = [createHash('sha1'), createHash('sha1')]
  async function* blocks(): AsyncGenerator<Buffer> {
    for (let n = 0; n < LARGE_MIB; n++) {
      sent.update(block)
      yield block
    }
  }
  const jobs: Record<string, (sandbox: Sandbox) => Promise<unknown>> = {
    '1 GiB file in': ({ files }) => files.write('large', blocks()),
    async '1 GiB file out'({ files }) {
      for await (const bytes of await files.readStream('large')) received.update(bytes)
    },
    '200 MB of output': ({ commands }) => commands.run('yes | head -c 200000000', { timeoutMs: 0 }),
  }

  await hutch(['stop'])
  await using sandbox = await create({ backend })
  const { pid } = await daemonInfo()
  const memoryMiB = (field: string): number =>
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024
  const idleMiB = memoryMiB('VmRSS')
  for (const [name, work] of Object.entries(jobs)) {
    // Resets the kernel's record of the peak.
    writeFileSync(`/proc/${pid}/clear_refs`, '5')
    const ms = await timed(() => work(sandbox))
    const grownMiB = memoryMiB('VmHWM') - idleMiB
    printRow(`${backend}: ${name}`, `${ms.toFixed(0)} ms`, {
      text: `daemon +${grownMiB.toFixed(0)} MiB (target: under 100)`,
      isMet: grownMiB < 100,
    })
  }
  if (sent.digest('hex') !== received.digest('hex')) throw new Error('The file came back changed.')
}
