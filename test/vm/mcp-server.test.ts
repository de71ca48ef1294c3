import { Sandbox } from 'hutch'
import { expect, test } from 'vitest'
import { reach } from '../support/ghosts.js'
import { CLI, countOf, Home, succeeds, urlOf } from '../support/hutch.js'
import { overHttp, overStdio } from '../support/mcp-client.js'
import { MIRRORS } from '../support/mirrors.js'
import { SLOW } from '../support/slow.js'

const home = new Home(MIRRORS)
home.configure('pool: { size: 0 }')

test('a task is followed across a fork, which has its process too, and the end of the client ends both VMs', async () => {
  await using mcp = await overStdio(home)
  const { task_id } = await mcp.call('start_task', { command: 'echo one; sleep 300; echo two' })
  await expect.poll(() => mcp.call('read_task', { task_id })).toMatchObject({ stdout: 'one\n' })
  const [{ sandbox_id }] = (await mcp.call('fork_sandbox')).sandboxes
  expect(await mcp.call('run_command', { command: 'pgrep -c sleep', sandbox_id })).toMatchObject({ stdout: '1\n' })
  await mcp.call('run_command', { command: 'pkill sleep' })
  expect(await mcp.call('read_task', { task_id, wait_seconds: 200 })).toMatchObject({ exit_code: 0, stdout: 'two\n' })

  await mcp.client.close()
  await expect.poll(async () => [...home.qemus, ...(await Sandbox.list(reach(home)))]).toEqual([])
})

test(
  'over HTTP a cell reports, is cancelled and keeps its state in a fork, and a DELETE ends both VMs',
  SLOW,
  async () => {
    const server = home.spawn(process.execPath, [CLI, 'mcp', 'serve', '--port', '0', '--template', 'base'])
    await using _ = { [Symbol.asyncDispose]: () => server.child.kill() && server.done }
    const key = await succeeds(home.cli(['keys', 'create', '--project', 'team']))
    await using mcp = await overHttp(await urlOf(server), key.trim())
    const stop = new AbortController()
    const onprogress = ({ message }) => message === 'busy' && stop.abort('enough')
    const code = 'x = 21; print("busy")\nwhile True: pass'
    await expect(mcp.raw('run_code', { code }, { signal: stop.signal, onprogress })).rejects.toThrow('enough')
    await mcp.call('run_code', { code: 'x *= 2' })
    const [{ sandbox_id }] = (await mcp.call('fork_sandbox')).sandboxes
    expect((await mcp.call('run_code', { code: 'x', sandbox_id })).results).toEqual([{ text: '42' }])

    await mcp.transport.terminateSession()
    expect(await Sandbox.list(reach(home))).toEqual([])
    await expect.poll(() => home.qemus).toEqual([])
  },
)

test("tasks in a borrowed sandbox outlast its owner's pause, and still end with the connection", SLOW, async () => {
  await using borrowed = await Sandbox.create(reach(home))
  await using mcp = await overStdio(home)
  const start = async (command: string) => ({
    task_id: (await mcp.call('start_task', { command, sandbox_id: borrowed.id })).task_id,
  })
  const [read, stopped] = [await start('echo one; sleep 301; echo two'), await start('sleep 302')]
  await start('sleep 303')
  await expect.poll(() => mcp.call('read_task', read)).toMatchObject({ stdout: 'one\n' })
  await borrowed.pause()
  await expect.poll(() => mcp.call('list_tasks')).toMatchObject({ tasks: Array(3).fill({ state: 'paused' }) })

  expect(await mcp.call('stop_task', stopped)).toMatchObject({ state: 'exited', exit_code: 137 })
  await borrowed.commands.run('pkill -f "^sleep 301"')
  expect(await mcp.call('read_task', { ...read, wait_seconds: 200 })).toMatchObject({ exit_code: 0, stdout: 'two\n' })
  expect(await countOf(borrowed, 'sleep 30')).toBe(1)
  await mcp.client.close()
  await expect.poll(() => countOf(borrowed, 'sleep 30')).toBe(0)
})

test('with no flag, a plot comes back as an image', { ...SLOW, timeout: 900_000 }, async () => {
  await using mcp = await overStdio(home, [])
  const { content } = await mcp.raw('run_code', { code: 'import matplotlib.pyplot as plt\nplt.plot([1, 4, 9]);' })
  expect(content).toMatchObject([{ type: 'text' }, { type: 'image', mimeType: 'image/png' }])
  expect(Buffer.from(content[1].data, 'base64').readUInt32BE(16)).toBeGreaterThan(400)
})
