import { randomBytes } from 'node:crypto'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { Session } from 'hutch'
import { expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { Home, ROOT, sh, turn } from '../support/hutch.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()

/** A client in a process of its own, which opens a session, prints its id and then runs `rest`. */
function client(home: Home, rest: string) {
  const code = `import { Session } from 'hutch'
    const session = await Session.open({ dir: ${JSON.stringify(folderWith())} })
    await session.sandbox.files.write('work', 'kept')
    console.log(session.id)
    ${rest}`
  return home.spawn(process.execPath, ['--input-type=module', '-e', code], { cwd: ROOT })
}

test('clients that start at once share one daemon, in a private home', async () => {
  const home = new Home()
  home.configure('')
  const runs = await Promise.all(Array.from({ length: 6 }, () => home.cli(['session', 'list', '--json'])))
  expect(runs).toEqual(runs.map(() => ({ code: 0, stdout: '[]\n', stderr: '' })))
  await expect.poll(() => home.daemons.length).toBe(1)
  expect(statSync(home.folder).mode & 0o777).toBe(0o700)
  expect(statSync(join(home.folder, 'hutch.db')).mode & 0o777).toBe(0o600)
  expect(statSync(join(home.folder, 'daemon.sock')).mode & 0o777).toBe(0o600)
})

test('a home with spaces, commas and a path too long for a socket works', async () => {
  const home = new Home({}, `a home, with=odd "names" ${'x'.repeat(100)}`)
  await using session = await home.open()
  expect(await sh(session, 'echo works')).toBe('works')
})

test('a session stops with a client that is killed, and keeps its disk', async () => {
  const home = new Home()
  const run = client(home, 'setInterval(() => {}, 1000)')
  await expect.poll(() => run.stdout).toMatch(/\n/)
  expect(home.qemus).toHaveLength(1)
  run.child.kill('SIGKILL')
  await expect.poll(() => home.qemus).toEqual([])

  await using session = await home.resume(run.stdout.slice(0, 6))
  expect(await session.sandbox.files.read('work')).toBe('kept')
})

test('a program that never closes its session still exits', async () => {
  const home = new Home()
  expect((await client(home, '').done).code).toBe(0)
  await expect.poll(() => home.qemus).toEqual([])
})

test('a session runs until its last holder closes it, and cannot be used after that', async () => {
  const home = new Home()
  const first = await home.open()
  const second = await home.resume(first.id)
  await sh(first, 'touch /dev/shm/in-memory')
  await first.close()
  expect(await sh(second, 'ls /dev/shm')).toBe('in-memory')
  await expect(first.sandbox.files.list()).rejects.toMatchObject({ code: 'sandbox_stopped' })
  await Promise.all([second.close(), second.close()])
  expect(home.qemus).toEqual([])
})

test('a session can be removed once it is closed, and its files go with it', async () => {
  const home = new Home()
  const databaseBytes = async (): Promise<number> => {
    await home.cli(['stop'])
    return statSync(join(home.folder, 'hutch.db')).size
  }
  await home.cli(['session', 'list'])
  const empty = await databaseBytes()
  const session = await home.open({ dir: folderWith({ big: randomBytes(5_000_000) }) })
  expect(await home.cli(['session', 'rm', session.id])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('in use'),
  })
  await session.close()
  expect((await home.cli(['session', 'rm', session.id])).code).toBe(0)
  await expect(home.resume(session.id)).rejects.toMatchObject({ code: 'not_found' })
  expect((await databaseBytes()) - empty).toBeLessThan(100_000)
  expect(readdirSync(join(home.folder, 'sandboxes'))).toEqual([])
})

test('files and conversation come back after the daemon was killed in the middle of a tool', async () => {
  const home = new Home(provider.variables)
  const session = await home.open({ dir: folderWith({ source: 'copied in' }), approve: () => true })
  const calls = ['echo kept > work', 'touch /tmp/begun; sleep 600'].map((command) => ['run_command', { command }])
  const prompt = provider.script({ thinking: 'Hm.', calls })
  const failed = expect(turn(session, prompt)).rejects.toMatchObject({ code: 'daemon_unavailable' })
  await expect.poll(() => session.sandbox.files.list('/tmp')).toHaveLength(1)
  await home.killDaemon()
  await failed
  await session.close()

  const next = provider.script({ calls: [['run_command', { command: 'cat work source' }]] }, { text: 'Back.' })
  const { code, stdout, stderr } = await home.cli(['run', next, '--resume', session.id, '--approve', 'all'])
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'Back.\n' })
  expect(stderr).toMatch(/kept\n\s*copied in/)
  expect(provider.last.raw).toContain(prompt)
  expect(provider.last.raw).toContain('The turn was interrupted')
})

test('stopping the daemon ends a turn with a reason, and writes out the disk', async () => {
  const home = new Home(provider.variables)
  const session = await home.open({ approve: () => true })
  const running = turn(
    session,
    provider.script({ calls: [['run_command', { command: 'echo kept > work; sleep 600' }]] }),
  )
  await expect.poll(() => session.sandbox.files.read('work')).toBe('kept\n')
  expect((await home.cli(['stop'])).stdout).toBe('The daemon has stopped.\n')
  expect((await running).error.code).toBe('daemon_unavailable')
  expect([...home.daemons, ...home.qemus]).toEqual([])

  await using resumed = await home.resume(session.id)
  expect(await resumed.sandbox.files.read('work')).toBe('kept\n')
})

test('a turn uses the keys of the client that calls, not of the one that started the daemon', async () => {
  const home = new Home()
  await home.cli(['session', 'list'], { env: provider.variables })
  await using session = await home.open({ model: 'anthropic/claude-sonnet-4-6' })
  await using withKey = await home.resume(session.id, { clientEnv: { ...home.env, ...provider.variables } })
  expect((await turn(withKey, provider.script({ text: 'Hello.' }))).reason).toBe('completed')
  expect((await turn(session, 'Hello?')).error.code).toBe('key_missing')
})

test('an opening that is cancelled leaves nothing behind', async () => {
  const home = new Home()
  const controller = new AbortController()
  const big = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [n, Buffer.alloc(4_000_000, n)]))
  const opening = home.open({ dir: folderWith(big), signal: controller.signal })
  const failed = expect(opening).rejects.toMatchObject({ code: 'cancelled' })
  await expect.poll(() => readdirSync(join(home.folder, 'sandboxes')), { interval: 5 }).toHaveLength(1)
  controller.abort()
  await failed
  await expect.poll(() => [...readdirSync(join(home.folder, 'sandboxes')), ...home.qemus]).toEqual([])
  expect(await Session.list({ clientEnv: home.env })).toEqual([])
})

test('unconfined, QEMU says so, and still dies with the daemon', async () => {
  const home = new Home()
  home.configure('vm:\n  confine: false\n')
  const notices = []
  const session = await home.open({ onProgress: ({ text }) => notices.push(text) })
  expect(await sh(session, 'echo up')).toBe('up')
  expect(notices).toContain('QEMU runs without namespaces around it.')
  await home.killDaemon()
})
