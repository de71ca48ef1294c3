import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Sandbox } from 'hutch'
import { afterEach, beforeEach, expect, test } from 'vitest'
import { ROOT, sh } from '../support/hutch.js'
import { machinesOf } from '../support/processes.js'
import { backend, client, connection, create, hasUsers, owner, restartDaemon } from '../support/target.js'

const ids = async (options = {}) => (await Sandbox.list({ ...connection, ...options })).map(({ id }) => id)
const folders = () => readdirSync(join(owner.folder, 'sandboxes'))

// Every folder is then a sandbox of the test's.
const configure = (yaml = '') => owner.configure(`pool: { size: 0 }\n${yaml}`)

beforeEach(() => configure())
afterEach(async () => {
  for (const id of await ids()) await Sandbox.kill(id, connection)
})

test('a sandbox describes itself, lives five minutes, and leaves nothing when it is killed', async () => {
  const sandbox = await create({ timeoutMs: undefined, metadata: { job: 'a' } })
  const info = await sandbox.info()
  expect(info).toMatchObject({ id: sandbox.id, state: 'running', template: 'base', backend, metadata: { job: 'a' } })
  expect(info.capabilities.includes('users')).toBe(hasUsers)
  expect(Math.round((Date.parse(info.expiresAt) - Date.now()) / 60_000)).toBe(5)

  const waiting = (await sandbox.commands.start('sleep 100')).wait()
  waiting.catch(() => {})
  expect([await sandbox.kill(), await sandbox.kill()]).toEqual([true, false])
  await expect(waiting).rejects.toMatchObject({ code: 'sandbox_stopped', message: 'The sandbox was killed.' })
  await expect(sandbox.commands.run('true')).rejects.toMatchObject({ code: 'not_found' })
  expect([await ids(), folders(), machinesOf(sandbox.id)]).toEqual([[], [], []])
})

test('another process connects by a start of the id, and `await using` kills only what it created', async () => {
  {
    await using sandbox = await create()
    const program = `import { Sandbox } from 'hutch'
      const sandbox = await Sandbox.connect('${sandbox.id.slice(0, 5)}')
      const server = await sandbox.commands.start('echo hello | tee note; sleep 1000')
      for await (const _ of server.stdout) break
      await sandbox[Symbol.asyncDispose]()`
    const { done } = client.spawn(process.execPath, ['--input-type=module', '-e', program], { cwd: ROOT })
    expect(await done).toMatchObject({ code: 0, stderr: '' })
    await expect.poll(() => sandbox.files.read('note')).toBe('hello\n')
    expect(await sandbox.commands.list()).toHaveLength(1)
  }
  expect(await ids()).toEqual([])
  await expect(Sandbox.connect('../x', connection)).rejects.toMatchObject({ code: 'not_found' })
})

test('the list is filtered and paged, and a page stays good when the one before it is killed', async () => {
  const made = []
  for (const team of ['a&b=c', 'other', 'a&b=c']) made.unshift((await create({ metadata: { team, all: '' } })).id)
  expect(await ids({ metadata: { team: 'a&b=c', all: '' } })).toEqual([made[0], made[2]])
  expect([await ids({ state: 'running' }), await ids({ state: 'stopped' })]).toEqual([made, []])

  const first = await Sandbox.list({ ...connection, limit: 2 })
  await Sandbox.kill(made[1], connection)
  const second = await Sandbox.list({ ...connection, limit: 2, cursor: first.nextCursor })
  expect([[...first, ...second].map(({ id }) => id), second.nextCursor]).toEqual([made, undefined])
  for (const filter of [
    { cursor: 'made up' },
    { query: { metadata: { team: 'x' } } },
    { metadata: { team: undefined } },
  ]) {
    await expect(ids(filter)).rejects.toMatchObject({ code: 'invalid_argument' })
  }
})

test('metrics follow what it does', async () => {
  const sandbox = await create()
  const before = await sandbox.metrics()
  await sh(sandbox, 'head -c 30M /dev/zero > big')
  await sandbox.commands.start('python -c "held = b\'x\' * 150_000_000\nwhile True: pass"')
  await expect.poll(async () => (await sandbox.metrics()).memoryUsedMiB).toBeGreaterThan(before.memoryUsedMiB + 100)
  await expect.poll(async () => (await sandbox.metrics()).cpuPercent).toBeGreaterThan(10)
  expect((await sandbox.metrics()).diskUsedMiB).toBeGreaterThanOrEqual(before.diskUsedMiB + 29)
})

test('it is killed at the end of its lifetime, which setTimeout moves either way', async () => {
  const [short, long] = [await create(), await Sandbox.create('base', { ...connection, backend, timeoutMs: 5000 })]
  await Sandbox.connect(long.id, { ...connection, timeoutMs: 600_000 })
  const running = (await short.commands.start('sleep 100')).wait()
  running.catch(() => {})
  await short.setTimeout(5000)
  await expect(running).rejects.toMatchObject({ code: 'sandbox_stopped', message: expect.stringContaining('lifetime') })
  await expect.poll(folders).toEqual([long.id])
  expect(await ids()).toEqual([long.id])
})

test.each([
  [{ template: 'nope' }, 'not_found', 'nope'],
  [{ backend: 'docker' }, 'invalid_argument', 'backend'],
  [{ timeoutMs: 0 }, 'invalid_argument', 'timeoutMs'],
  [{ metadata: { a: 1 } }, 'invalid_argument', 'metadata'],
  [{ envs: { 'A=B': '' } }, 'invalid_argument', 'envs'],
  [{ memory: 512 }, 'invalid_argument', 'memory'],
])('create refuses %j', async (options, code, named) => {
  await expect(create(options)).rejects.toMatchObject({ code, message: expect.stringContaining(named) })
})

test.each([
  ['sudo', { sudo: true }],
  ['cpuLimit', { cpus: 1 }],
  ['memoryLimit', { memoryMiB: 1024 }],
  ['diskLimit', { diskMiB: 8192 }],
])('%s is either declared and given, or a typed error', async (capability, options) => {
  const { capabilities } = (await Sandbox.backends(connection)).find(({ name }) => name === backend)
  const outcome = await create(options).then(
    () => 'given',
    ({ code, message }) => message.includes(capability) && code,
  )
  expect(outcome).toBe(capabilities.includes(capability) ? 'given' : 'unsupported')
})

test('on a full host, create waits for room, and then fails', async () => {
  const first = await create()
  configure('capacity: { sandboxes: 1, waitMs: 300 }')
  await expect(create()).rejects.toMatchObject({
    code: 'host_full',
    message: expect.stringContaining('capacity.sandboxes'),
  })
  expect(folders()).toEqual([first.id])

  configure('capacity: { memoryMiB: 1500, waitMs: 200000 }')
  const second = create()
  await expect.poll(folders).toHaveLength(2)
  expect(await ids()).toEqual([first.id])
  await first.kill()
  expect(await sh(await second, 'echo up')).toBe('up')
})

test('a create that is cancelled leaves nothing', async () => {
  const first = await create()
  configure('capacity: { sandboxes: 1, waitMs: 200000 }')
  const controller = new AbortController()
  const second = create({ signal: controller.signal })
  await expect.poll(folders).toHaveLength(2)
  controller.abort()
  await expect(second).rejects.toMatchObject({ code: 'cancelled' })
  await expect.poll(folders).toEqual([first.id])
})

test.each(['SIGKILL', 'SIGTERM'])('after the daemon gets %s, each sandbox is usable or wholly gone', async (signal) => {
  const [a, b, doomed] = [await create({ envs: { A: 'kept' } }), await create(), await create()]
  const { expiresAt } = await a.info()
  await b.commands.start('sleep 1000')
  await a.files.write('note', 'just written')
  await doomed.setTimeout(3000)
  await restartDaemon(signal, async () => {
    await expect.poll(() => [a, b, doomed].flatMap(({ id }) => machinesOf(id))).toEqual([])
    await sleep(3000)
  })

  expect(await ids({ state: 'stopped' })).toEqual([b.id, a.id])
  await expect.poll(() => folders().sort()).toEqual([a.id, b.id].sort())
  expect(await sh(a, 'cat note; echo " $A"')).toBe('just written kept')
  expect(await b.commands.list()).toEqual([])
  expect(await a.info()).toMatchObject({ state: 'running', expiresAt })
})

test('a sandbox is usable at once after its daemon was killed', async () => {
  const sandbox = await create()
  await sh(sandbox, 'echo kept > note')
  await restartDaemon('SIGKILL')
  const notices = []
  await Sandbox.connect(sandbox.id, { ...connection, onProgress: ({ text }) => notices.push(text) })
  expect([await sandbox.files.read('note'), notices.filter((text) => text.includes('cold boot'))]).toEqual([
    'kept\n',
    [],
  ])
})
