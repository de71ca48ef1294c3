// How quickly a sandbox answers, and what large transfers cost the daemon.
import { createHash, randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { type BackendName, Sandbox } from 'hutch'
import { Client } from '../src/sdk/client.js'
import { home, hutch, printRow, printTimes, timed } from './measure.js'

const MIB = 2 ** 20
const FILE_MIB = 1024

const clientEnv = { ...process.env, HUTCH_HOME: home, HUTCH_URL: '' }
const create = (backend: BackendName): Promise<Sandbox> =>
  Sandbox.create({ backend, clientEnv, timeoutMs: 3_600_000, onProgress() {} })

export async function benchStarts(backend: BackendName, runs: number, coldBootMs: number): Promise<void> {
  const rows: Record<string, number[]> = {}
  const record = (name: string, ms: number): void => {
    rows[name] = [...(rows[name] ?? []), ms]
  }
  for (let run = 0; run < runs; run++) {
    const start = performance.now()
    await using sandbox = await create(backend)
    await sandbox.commands.run('true')
    record('create, to a first command', performance.now() - start)
    record('a further command', await timed(() => sandbox.commands.run('true')))
    record('a first Python cell', await timed(() => sandbox.runCode('1 + 1')))
    record('a further cell', await timed(() => sandbox.runCode('1 + 1')))
  }
  for (const [name, samples] of Object.entries(rows)) printTimes(`${backend}: ${name}`, samples, coldBootMs)
}

export async function benchTransfers(backend: BackendName): Promise<void> {
  const block = randomBytes(MIB)
  const [sent, received] = [createHash('sha1'), createHash('sha1')]
  async function* blocks(): AsyncGenerator<Buffer> {
    for (let n = 0; n < FILE_MIB; n++) {
      sent.update(block)
      yield block
    }
  }
  const jobs: [name: string, mib: number, work: (sandbox: Sandbox) => Promise<unknown>][] = [
    ['1 GiB file in', FILE_MIB, ({ files }) => files.write('large', blocks())],
    [
      '1 GiB file out',
      FILE_MIB,
      async ({ files }) => {
        for await (const bytes of await files.readStream('large')) received.update(bytes)
      },
    ],
    ['200 MB of output', 200e6 / MIB, ({ commands }) => commands.run('yes | head -c 200000000', { timeoutMs: 0 })],
  ]

  await hutch(['stop'])
  await using sandbox = await create(backend)
  const { pid } = await Client.local(clientEnv).withoutStarting().json<{ pid: number }>('GET', '/daemon')
  const memoryMiB = (field: string): number =>
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024
  const idleMiB = memoryMiB('VmRSS')
  for (const [name, mib, work] of jobs) {
    // Resets the kernel's record of the peak.
    writeFileSync(`/proc/${pid}/clear_refs`, '5')
    const ms = await timed(() => work(sandbox))
    const grownMiB = memoryMiB('VmHWM') - idleMiB
    const figures = `${(mib / (ms / 1000)).toFixed(0)} MiB/s, daemon +${grownMiB.toFixed(0)} MiB`
    printRow(`${backend}: ${name}`, figures, `${(grownMiB / mib).toFixed(3)} × the bytes`)
  }
  if (sent.digest('hex') !== received.digest('hex')) throw new Error('The file came back changed.')
}
