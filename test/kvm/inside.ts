// The checks. They run in the emulated host, where /dev/kvm works.
import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { inspect } from 'node:util'
import { Sandbox } from 'hutch'

const DEADLINE_MS = 15 * 60_000
const CLOCK_TOLERANCE_S = 2

/** Long enough that a clock that stood still is out of tolerance. */
const PAUSED_MS = 10_000

const CONFIG = `
vm: { accelerator: kvm }
pool: { size: 0 }
sandbox: { cpus: 1, memoryMiB: 512 }
`

const { HUTCH_HOME: home = '', HUTCH_CACHE: cache = '' } = process.env
assert(home && cache, 'Run this with "npm run test:kvm".')

async function check(): Promise<void> {
  const sandbox = await step('create', async () => {
    const created = await Sandbox.create({ timeoutMs: DEADLINE_MS })
    assert.equal((await created.info()).isolation, 'hardware')
    assert(Number(readFileSync('/sys/module/kvm_amd/refcnt', 'utf8')) > 0, 'Nothing is using KVM.')
    return created
  })

  // Neither of these is on the disk, so a sandbox that was booted again has lost them.
  const pid = await step('command', async () => {
    assert.equal(await run(sandbox, 'echo kept | tee /dev/shm/note'), 'kept')
    return run(sandbox, 'sleep 86400 > /dev/null 2>&1 & echo $!')
  })
  const assertMemoryKept = async (of: Sandbox): Promise<void> => {
    assert.equal(await run(of, `cat /dev/shm/note /proc/${pid}/cmdline`), 'kept\nsleep\x0086400\0')
  }
  await assertMemoryKept(sandbox)

  await step('pause', async () => {
    await sandbox.pause()
    assert.equal((await sandbox.info()).state, 'paused')
  })
  await sleep(PAUSED_MS)

  await step('resume', async () => {
    await sandbox.resume()
    assert.equal((await sandbox.info()).state, 'running')
    await assertClockRight(sandbox)
    await assertMemoryKept(sandbox)
  })

  await step('fork', async () => {
    const name = await run(sandbox, 'uname -n')
    const twin = await sandbox.fork()
    const random = 'od -An -N16 -tx1 /dev/urandom'
    assert.notEqual(await run(twin, random), await run(sandbox, random))
    assert.equal((await twin.info()).isolation, 'hardware')
    await assertMemoryKept(twin)
    assert.notEqual(await run(twin, 'uname -n'), name)

    await run(twin, 'echo changed > /dev/shm/note')
    await assertMemoryKept(sandbox)
    assert.equal(await run(sandbox, 'uname -n'), name)
  })
}

async function step<T>(name: string, work: () => Promise<T>): Promise<T> {
  const start = performance.now()
  let outcome = 'FAILED'
  try {
    const result = await work()
    outcome = 'ok'
    return result
  } finally {
    console.log(`${outcome.padEnd(7)}${name.padEnd(8)}${((performance.now() - start) / 1000).toFixed(1).padStart(6)} s`)
  }
}

async function run(sandbox: Sandbox, command: string): Promise<string> {
  const { exitCode, stdout, stderr } = await sandbox.commands.run(command)
  assert.equal(exitCode, 0, `"${command}" failed: ${stderr}`)
  return stdout.trim()
}

/** A command takes seconds here, so the guest's time is compared with the span in which it was read. */
async function assertClockRight(sandbox: Sandbox): Promise<void> {
  const before = Math.floor(Date.now() / 1000)
  const guest = Number(await run(sandbox, 'date +%s'))
  const after = Math.floor(Date.now() / 1000)
  assert(
    guest >= before - CLOCK_TOLERANCE_S && guest <= after + CLOCK_TOLERANCE_S,
    `The guest's clock read ${guest} while the host's went from ${before} to ${after}.`,
  )
}

/**
 * The images were verified outside, but their files have new inodes here. This renews their stamps, as manifest.ts
 * writes them, to save hashing a gigabyte under emulation. A stamp that it does not accept costs only that time.
 */
function markImagesVerified(): void {
  for (const folder of readdirSync(cache).map((name) => join(cache, name))) {
    const { digest, files } = JSON.parse(readFileSync(join(folder, 'manifest.json'), 'utf8'))
    const stats = Object.keys(files).map((name) => statSync(join(folder, name), { bigint: true }))
    const stamp = [digest, ...stats.map(({ ino, size, mtimeNs }) => `${ino}:${size}:${mtimeNs}`)]
    writeFileSync(join(folder, 'verified'), stamp.join(' '))
  }
}

markImagesVerified()
mkdirSync(home, { mode: 0o700 })
writeFileSync(join(home, 'config.yaml'), CONFIG)
try {
  const late = sleep(DEADLINE_MS).then(() => assert.fail(`The checks took more than ${DEADLINE_MS / 60_000} minutes.`))
  await Promise.race([check(), late])
} catch (error) {
  const log = join(home, 'daemon.log')
  console.log(inspect(error))
  console.log(existsSync(log) ? `daemon.log:\n${readFileSync(log, 'utf8')}` : 'The daemon left no log.')
  process.exitCode = 1
}
// The daemon and its sandboxes end with the host.
process.exit()
