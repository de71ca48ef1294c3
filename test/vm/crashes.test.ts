import { readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Sandbox } from 'hutch'
import { expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { CLI, Home, ROOT, sh, urlOf } from '../support/hutch.js'
import { SLOW } from '../support/slow.js'

/** Kills the daemon after the first step of `operation`, then after the second, and so on until it gets through. */
async function crashAtEachStep(prepare, operation, check): Promise<number> {
  const CRASH_AFTER = join(folderWith(), 'steps')
  const home = new Home({ CRASH_AFTER })
  home.configure('pool: { size: 0 }')
  const connection = { clientEnv: home.env, onProgress() {} }
  const serve = async () => {
    const server = home.spawn(process.execPath, [
      '--import',
      join(ROOT, 'test/support/crash.mjs'),
      CLI,
      'serve',
      '--port',
      '0',
    ])
    await urlOf(server)
    return server
  }
  let server = await serve()
  const sandbox = await Sandbox.create({ ...connection, timeoutMs: 1_800_000 })
  await prepare(sandbox)
  for (let step = 1; ; step++) {
    await sh(sandbox, `echo ${step} | tee disk > /dev/shm/memory`)
    writeFileSync(CRASH_AFTER, `${step}`)
    const isThrough = await operation(sandbox).then(
      () => true,
      () => false,
    )
    rmSync(CRASH_AFTER)
    server.child.kill('SIGKILL')
    await server.done
    server = await serve()
    await check({ sandbox, step: `${step}`, isThrough, connection, home })
    if (isThrough) return step
  }
}

const look = async (sandbox: Sandbox) => (await sh(sandbox, 'cat disk /dev/shm/memory 2>/dev/null; true')).split('\n')

test(
  'a pause that is cut off at any step leaves the files, with all of the memory or none',
  SLOW,
  async () => {
    const steps = await crashAtEachStep(
      () => {},
      (sandbox) => sandbox.pause(),
      async ({ sandbox, step, isThrough }) => {
        await sandbox.resume()
        expect(isThrough ? [[step, step]] : [[step], [step, step]]).toContainEqual(await look(sandbox))
      },
    )
    expect(steps).toBeGreaterThan(3)
  },
  600_000,
)

test(
  'a snapshot that is cut off at any step leaves the old one of its name, and its source, whole',
  SLOW,
  async () => {
    const steps = await crashAtEachStep(
      (sandbox) => sh(sandbox, 'echo old | tee disk > /dev/shm/memory').then(() => sandbox.snapshot('one')),
      (sandbox) => sandbox.snapshot('one'),
      async ({ sandbox, step, isThrough, connection, home }) => {
        expect(readdirSync(join(home.folder, 'sandboxes'))).toHaveLength(2)
        await using copy = await Sandbox.create({ ...connection, snapshot: 'one' })
        expect([await look(copy), await look(sandbox)]).toEqual([isThrough ? [step, step] : ['old', 'old'], [step]])
      },
    )
    expect(steps).toBeGreaterThan(6)
  },
  600_000,
)
